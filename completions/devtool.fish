# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_devtool_global_optspecs
    string join \n json o/output= v/verbose h/help V/version
end

function __fish_devtool_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_devtool_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_devtool_using_subcommand
    set -l cmd (__fish_devtool_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c devtool -n "__fish_devtool_needs_command" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_needs_command" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_needs_command" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_needs_command" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_needs_command" -s V -l version -d 'Print version'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "list" -d 'List the devices, one row each (the default)'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "info" -d 'Show what devices can do, side by side'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "diag" -d 'Say whether a machine, or a cluster, is good'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "bench" -d 'Measure allocation, bandwidth, transfers, latency and compute'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "stress" -d 'Load every device at once, check every result, and test the memory'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "report" -d 'Show saved reports and checks, several side by side'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "check" -d 'Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "fit" -d 'Say whether a model fits in memory, and on which devices'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "watch" -d 'Show memory, load, temperature, power and processes as they change'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "doctor" -d 'Say why a device is missing or slow, and what to do about it'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "generate" -d 'Print a man page, the JSON Schema or shell completions'
complete -c devtool -n "__fish_devtool_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c devtool -n "__fish_devtool_using_subcommand list" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand list" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand list" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand list" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand list" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand list" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand list" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand list" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand list" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand list" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand info" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand info" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand info" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand info" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand info" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand info" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand info" -l topology -d 'Show the links between GPUs, and each one\'s CPUs and network ports'
complete -c devtool -n "__fish_devtool_using_subcommand info" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand info" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand info" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand info" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l level -d 'How much to test' -r -f -a "quick\t''
standard\t''
burn\t''"
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l time -d 'How long the stress lasts [default: 16s, or 30m for burn]' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l expect -d 'The GPUs that each host must have, such as 8xH100; repeat it for a second model' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l baseline -d 'An earlier run to compare with; give several, or a directory, to allow for noise' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l require -d 'A rule that every matching result or device must meet' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l rules -d 'A file of rules, one to a line; # starts a comment' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l junit -d 'Also save the verdicts as JUnit XML; \'-\' prints the XML instead of the table' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand diag" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l failed-hosts -d 'Print only the hosts that failed, as a list for scontrol'
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand diag" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand diag" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand diag" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l test -d 'The tests to run, by full name or family, or all' -r -f -a "all\t''
alloc\t''
bandwidth\t''
cache\t''
transfer\t''
collective\t''
latency\t''
numa\t''
compute\t''
tensor\t''
disk\t''
network\t''
alloc.raw\t''
alloc.touch\t''
alloc.cached\t''
alloc.pinned\t''
alloc.managed\t''
alloc.pool\t''
bandwidth.read\t''
bandwidth.write\t''
bandwidth.copy\t''
bandwidth.triad\t''
cache.l1\t''
cache.l2\t''
cache.l3\t''
cache.shared\t''
transfer.upload\t''
transfer.download\t''
transfer.upload-pageable\t''
transfer.download-pageable\t''
transfer.duplex\t''
transfer.peer\t''
collective.all-reduce\t''
collective.all-to-all\t''
latency.memory\t''
latency.loaded\t''
latency.cores\t''
latency.launch\t''
numa.read\t''
numa.latency\t''
compute.f64\t''
compute.f32\t''
compute.f16\t''
compute.i32\t''
compute.matrix-f16\t''
compute.matrix-bf16\t''
compute.matrix-tf32\t''
compute.matrix-f8\t''
compute.matrix-i8\t''
compute.matrix-f64\t''
tensor.f16\t''
tensor.bf16\t''
tensor.tf32\t''
tensor.f8\t''
tensor.i8\t''
tensor.f64\t''
disk.read\t''
disk.write\t''
disk.random-read\t''
disk.random-write\t''
disk.latency\t''
disk.files\t''
disk.checkpoint\t''
network.latency\t''
network.bandwidth\t''
network.rail\t''
network.all-reduce\t''"
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l skip -d 'Leave out these tests or families' -r -f -a "all\t''
alloc\t''
bandwidth\t''
cache\t''
transfer\t''
collective\t''
latency\t''
numa\t''
compute\t''
tensor\t''
disk\t''
network\t''
alloc.raw\t''
alloc.touch\t''
alloc.cached\t''
alloc.pinned\t''
alloc.managed\t''
alloc.pool\t''
bandwidth.read\t''
bandwidth.write\t''
bandwidth.copy\t''
bandwidth.triad\t''
cache.l1\t''
cache.l2\t''
cache.l3\t''
cache.shared\t''
transfer.upload\t''
transfer.download\t''
transfer.upload-pageable\t''
transfer.download-pageable\t''
transfer.duplex\t''
transfer.peer\t''
collective.all-reduce\t''
collective.all-to-all\t''
latency.memory\t''
latency.loaded\t''
latency.cores\t''
latency.launch\t''
numa.read\t''
numa.latency\t''
compute.f64\t''
compute.f32\t''
compute.f16\t''
compute.i32\t''
compute.matrix-f16\t''
compute.matrix-bf16\t''
compute.matrix-tf32\t''
compute.matrix-f8\t''
compute.matrix-i8\t''
compute.matrix-f64\t''
tensor.f16\t''
tensor.bf16\t''
tensor.tf32\t''
tensor.f8\t''
tensor.i8\t''
tensor.f64\t''
disk.read\t''
disk.write\t''
disk.random-read\t''
disk.random-write\t''
disk.latency\t''
disk.files\t''
disk.checkpoint\t''
network.latency\t''
network.bandwidth\t''
network.rail\t''
network.all-reduce\t''"
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l size -d 'Sizes of one buffer, such as 64KiB,1.5GiB [default: beyond the caches]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l threads -d 'Threads on the CPU or a disk; several, such as 1,2,4, give a curve [default: all that affinity and quota allow; 1 on a disk]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l block -d 'Sizes of a disk\'s requests and small files; several, such as 4KiB,1MiB, give a curve [default: 1MiB; 4KiB at random and for small files]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l depth -d 'Requests that each thread keeps in flight on a disk; several, such as 1,8,32, give a curve [default: 8; 32 at random]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l time -d 'Time for each result, such as 500ms; a steady result ends sooner' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l repeat -d 'Measure everything N times in fresh processes, and keep every round for check' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand bench" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l sweep -d 'Run at every size from 4 KiB to beyond the last cache, and draw a chart'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l together -d 'Run each test on all the devices at the same moment; for disks, also on all hosts'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l all-pairs -d 'Measure between every two hosts, instead of in three rounds of pairs'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l dry-run -d 'Show the plan without allocating or launching anything'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand bench" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l time -d 'How long to load them; the tests share it equally' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l test -d 'The tests to run [default: both]' -r -f -a "compute\t''
memory\t''"
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l size -d 'The memory to test on each device [default: 90% of what is free, or half of the CPU\'s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l max-temperature -d 'Unload and fail a device that gets hotter than this, in °C [default: its slowdown threshold]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand stress" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand stress" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand stress" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand stress" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand report" -l format -d 'The format to print and save [default: a table; a saved file goes by its extension]' -r -f -a "table\t''
json\t''
markdown\t''
csv\t''
html\t''
prometheus\t''"
complete -c devtool -n "__fish_devtool_using_subcommand report" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand report" -l redact -d 'Replace host names, UUIDs and paths with stand-ins, so that the result can be shared'
complete -c devtool -n "__fish_devtool_using_subcommand report" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand report" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand report" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand check" -l expect -d 'The GPUs that each host must have, such as 8xH100; repeat it for a second model' -r
complete -c devtool -n "__fish_devtool_using_subcommand check" -l baseline -d 'An earlier run to compare with; give several, or a directory, to allow for noise' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand check" -l require -d 'A rule that every matching result or device must meet' -r
complete -c devtool -n "__fish_devtool_using_subcommand check" -l rules -d 'A file of rules, one to a line; # starts a comment' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand check" -l junit -d 'Also save the verdicts as JUnit XML; \'-\' prints the XML instead of the table' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand check" -l tolerance -d 'How much worse a result may be: a percentage, or auto to learn it from the baseline\'s noise [default: each test\'s own]' -r
complete -c devtool -n "__fish_devtool_using_subcommand check" -l test -d 'Judge only these tests, by full name or family' -r -f -a "all\t''
alloc\t''
bandwidth\t''
cache\t''
transfer\t''
collective\t''
latency\t''
numa\t''
compute\t''
tensor\t''
disk\t''
network\t''
stress\t''
alloc.raw\t''
alloc.touch\t''
alloc.cached\t''
alloc.pinned\t''
alloc.managed\t''
alloc.pool\t''
bandwidth.read\t''
bandwidth.write\t''
bandwidth.copy\t''
bandwidth.triad\t''
cache.l1\t''
cache.l2\t''
cache.l3\t''
cache.shared\t''
transfer.upload\t''
transfer.download\t''
transfer.upload-pageable\t''
transfer.download-pageable\t''
transfer.duplex\t''
transfer.peer\t''
collective.all-reduce\t''
collective.all-to-all\t''
latency.memory\t''
latency.loaded\t''
latency.cores\t''
latency.launch\t''
numa.read\t''
numa.latency\t''
compute.f64\t''
compute.f32\t''
compute.f16\t''
compute.i32\t''
compute.matrix-f16\t''
compute.matrix-bf16\t''
compute.matrix-tf32\t''
compute.matrix-f8\t''
compute.matrix-i8\t''
compute.matrix-f64\t''
tensor.f16\t''
tensor.bf16\t''
tensor.tf32\t''
tensor.f8\t''
tensor.i8\t''
tensor.f64\t''
disk.read\t''
disk.write\t''
disk.random-read\t''
disk.random-write\t''
disk.latency\t''
disk.files\t''
disk.checkpoint\t''
network.latency\t''
network.bandwidth\t''
network.rail\t''
network.all-reduce\t''
stress.compute\t''
stress.memory\t''"
complete -c devtool -n "__fish_devtool_using_subcommand check" -l skip -d 'Leave these tests out; a failed one still fails the check' -r -f -a "all\t''
alloc\t''
bandwidth\t''
cache\t''
transfer\t''
collective\t''
latency\t''
numa\t''
compute\t''
tensor\t''
disk\t''
network\t''
stress\t''
alloc.raw\t''
alloc.touch\t''
alloc.cached\t''
alloc.pinned\t''
alloc.managed\t''
alloc.pool\t''
bandwidth.read\t''
bandwidth.write\t''
bandwidth.copy\t''
bandwidth.triad\t''
cache.l1\t''
cache.l2\t''
cache.l3\t''
cache.shared\t''
transfer.upload\t''
transfer.download\t''
transfer.upload-pageable\t''
transfer.download-pageable\t''
transfer.duplex\t''
transfer.peer\t''
collective.all-reduce\t''
collective.all-to-all\t''
latency.memory\t''
latency.loaded\t''
latency.cores\t''
latency.launch\t''
numa.read\t''
numa.latency\t''
compute.f64\t''
compute.f32\t''
compute.f16\t''
compute.i32\t''
compute.matrix-f16\t''
compute.matrix-bf16\t''
compute.matrix-tf32\t''
compute.matrix-f8\t''
compute.matrix-i8\t''
compute.matrix-f64\t''
tensor.f16\t''
tensor.bf16\t''
tensor.tf32\t''
tensor.f8\t''
tensor.i8\t''
tensor.f64\t''
disk.read\t''
disk.write\t''
disk.random-read\t''
disk.random-write\t''
disk.latency\t''
disk.files\t''
disk.checkpoint\t''
network.latency\t''
network.bandwidth\t''
network.rail\t''
network.all-reduce\t''
stress.compute\t''
stress.memory\t''"
complete -c devtool -n "__fish_devtool_using_subcommand check" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand check" -l healthy -d 'Judge the machine by itself: its faults, throttling, links and built-in minimum speeds'
complete -c devtool -n "__fish_devtool_using_subcommand check" -l outliers -d 'Find the devices that fall behind others of their model, or are set up differently'
complete -c devtool -n "__fish_devtool_using_subcommand check" -l trend -d 'Take the reports as a history, and fail a lasting loss of speed or growing memory damage'
complete -c devtool -n "__fish_devtool_using_subcommand check" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand check" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand check" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l dtype -d 'The weights\' type, such as bf16, f8, q4_0, q4_k_m, awq or nf4; with it, 135M counts parameters' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l context -d 'Tokens in one sequence; 32k is 32768 [default: 4096, or fewer if the model has fewer]' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l batch -d 'Sequences held at once [default: 1]' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l kv-dtype -d 'The KV cache\'s type [default: f16]' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l overhead -d 'The allowance for the runtime: a size, or a percentage of the weights [default: 512MiB and 5%, or 25% if the KV cache is unknown]' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l lora -d 'Train only LoRA adapters of this rank, over weights that may be quantised' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l min-devices -d 'Spread the model over at least this many GPUs' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l max-devices -d 'Spread the model over at most this many GPUs' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l on -d 'Answer for the machine of this saved report' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l timeout -d 'Give up on a driver call or a request to the hub after this long [default: 60s and 20s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand fit" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l train -d 'Add gradients, optimiser state and activations'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l checkpointing -d 'Train with activation checkpointing'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l tensor-parallel -d 'Split every layer evenly over GPUs of one model, as vLLM does, and count the sequences that fit'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l ids -d 'Print only the chosen devices, one to a line'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand fit" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l interval -d 'Time between samples' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l count -d 'Stop after N samples' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l prometheus -d 'Keep metrics in FILE for node_exporter\'s textfile collector, and show nothing' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand watch" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand watch" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand watch" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand watch" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l torch -d 'Also ask this interpreter\'s PyTorch what it sees' -r -f -a "(__fish_complete_command)"
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l timeout -d 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]' -r
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l host -d 'Run on these hosts through ssh: a name, a range such as \'gpu[01-64]\', or @FILE; can be repeated' -r -f -a "(__fish_print_hostnames)"
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l launcher -d 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]' -r
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l parallel -d 'How many hosts run at once; for watch, how many log in at once [default: 8]' -r
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l remote-path -d 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]' -r
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l copy -d 'Send this binary to those hosts for the run, and remove it afterwards'
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand generate" -s o -l output -d 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in' -r -F
complete -c devtool -n "__fish_devtool_using_subcommand generate" -l json -d 'Print JSON instead of a table'
complete -c devtool -n "__fish_devtool_using_subcommand generate" -s v -l verbose -d 'Show what drivers print, and every row of a long table'
complete -c devtool -n "__fish_devtool_using_subcommand generate" -s h -l help -d 'Print help'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "list" -d 'List the devices, one row each (the default)'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "info" -d 'Show what devices can do, side by side'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "diag" -d 'Say whether a machine, or a cluster, is good'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "bench" -d 'Measure allocation, bandwidth, transfers, latency and compute'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "stress" -d 'Load every device at once, check every result, and test the memory'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "report" -d 'Show saved reports and checks, several side by side'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "check" -d 'Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "fit" -d 'Say whether a model fits in memory, and on which devices'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "watch" -d 'Show memory, load, temperature, power and processes as they change'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "doctor" -d 'Say why a device is missing or slow, and what to do about it'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "generate" -d 'Print a man page, the JSON Schema or shell completions'
complete -c devtool -n "__fish_devtool_using_subcommand help; and not __fish_seen_subcommand_from list info diag bench stress report check fit watch doctor generate help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
