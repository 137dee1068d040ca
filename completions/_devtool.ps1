
using namespace System.Management.Automation
using namespace System.Management.Automation.Language

Register-ArgumentCompleter -Native -CommandName 'devtool' -ScriptBlock {
    param($wordToComplete, $commandAst, $cursorPosition)

    $commandElements = $commandAst.CommandElements
    $command = @(
        'devtool'
        for ($i = 1; $i -lt $commandElements.Count; $i++) {
            $element = $commandElements[$i]
            if ($element -isnot [StringConstantExpressionAst] -or
                $element.StringConstantType -ne [StringConstantType]::BareWord -or
                $element.Value.StartsWith('-') -or
                $element.Value -eq $wordToComplete) {
                break
        }
        $element.Value
    }) -join ';'

    $completions = @(switch ($command) {
        'devtool' {
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('-V', '-V ', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('--version', '--version', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List the devices, one row each (the default)')
            [CompletionResult]::new('info', 'info', [CompletionResultType]::ParameterValue, 'Show what devices can do, side by side')
            [CompletionResult]::new('diag', 'diag', [CompletionResultType]::ParameterValue, 'Say whether a machine, or a cluster, is good')
            [CompletionResult]::new('bench', 'bench', [CompletionResultType]::ParameterValue, 'Measure allocation, bandwidth, transfers, latency and compute')
            [CompletionResult]::new('stress', 'stress', [CompletionResultType]::ParameterValue, 'Load every device at once, check every result, and test the memory')
            [CompletionResult]::new('report', 'report', [CompletionResultType]::ParameterValue, 'Show saved reports and checks, several side by side')
            [CompletionResult]::new('check', 'check', [CompletionResultType]::ParameterValue, 'Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet')
            [CompletionResult]::new('fit', 'fit', [CompletionResultType]::ParameterValue, 'Say whether a model fits in memory, and on which devices')
            [CompletionResult]::new('watch', 'watch', [CompletionResultType]::ParameterValue, 'Show memory, load, temperature, power and processes as they change')
            [CompletionResult]::new('doctor', 'doctor', [CompletionResultType]::ParameterValue, 'Say why a device is missing or slow, and what to do about it')
            [CompletionResult]::new('generate', 'generate', [CompletionResultType]::ParameterValue, 'Print a man page, the JSON Schema or shell completions')
            [CompletionResult]::new('help', 'help', [CompletionResultType]::ParameterValue, 'Print this message or the help of the given subcommand(s)')
            break
        }
        'devtool;list' {
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;info' {
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--topology', '--topology', [CompletionResultType]::ParameterName, 'Show the links between GPUs, and each one''s CPUs and network ports')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;diag' {
            [CompletionResult]::new('--level', '--level', [CompletionResultType]::ParameterName, 'How much to test')
            [CompletionResult]::new('--time', '--time', [CompletionResultType]::ParameterName, 'How long the stress lasts [default: 16s, or 30m for burn]')
            [CompletionResult]::new('--expect', '--expect', [CompletionResultType]::ParameterName, 'The GPUs that each host must have, such as 8xH100; repeat it for a second model')
            [CompletionResult]::new('--baseline', '--baseline', [CompletionResultType]::ParameterName, 'An earlier run to compare with; give several, or a directory, to allow for noise')
            [CompletionResult]::new('--require', '--require', [CompletionResultType]::ParameterName, 'A rule that every matching result or device must meet')
            [CompletionResult]::new('--rules', '--rules', [CompletionResultType]::ParameterName, 'A file of rules, one to a line; # starts a comment')
            [CompletionResult]::new('--junit', '--junit', [CompletionResultType]::ParameterName, 'Also save the verdicts as JUnit XML; ''-'' prints the XML instead of the table')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--failed-hosts', '--failed-hosts', [CompletionResultType]::ParameterName, 'Print only the hosts that failed, as a list for scontrol')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;bench' {
            [CompletionResult]::new('--test', '--test', [CompletionResultType]::ParameterName, 'The tests to run, by full name or family, or all')
            [CompletionResult]::new('--skip', '--skip', [CompletionResultType]::ParameterName, 'Leave out these tests or families')
            [CompletionResult]::new('--size', '--size', [CompletionResultType]::ParameterName, 'Sizes of one buffer, such as 64KiB,1.5GiB [default: beyond the caches]')
            [CompletionResult]::new('--threads', '--threads', [CompletionResultType]::ParameterName, 'Threads on the CPU or a disk; several, such as 1,2,4, give a curve [default: all that affinity and quota allow; 1 on a disk]')
            [CompletionResult]::new('--block', '--block', [CompletionResultType]::ParameterName, 'Sizes of a disk''s requests and small files; several, such as 4KiB,1MiB, give a curve [default: 1MiB; 4KiB at random and for small files]')
            [CompletionResult]::new('--depth', '--depth', [CompletionResultType]::ParameterName, 'Requests that each thread keeps in flight on a disk; several, such as 1,8,32, give a curve [default: 8; 32 at random]')
            [CompletionResult]::new('--time', '--time', [CompletionResultType]::ParameterName, 'Time for each result, such as 500ms; a steady result ends sooner')
            [CompletionResult]::new('--repeat', '--repeat', [CompletionResultType]::ParameterName, 'Measure everything N times in fresh processes, and keep every round for check')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--sweep', '--sweep', [CompletionResultType]::ParameterName, 'Run at every size from 4 KiB to beyond the last cache, and draw a chart')
            [CompletionResult]::new('--together', '--together', [CompletionResultType]::ParameterName, 'Run each test on all the devices at the same moment; for disks, also on all hosts')
            [CompletionResult]::new('--all-pairs', '--all-pairs', [CompletionResultType]::ParameterName, 'Measure between every two hosts, instead of in three rounds of pairs')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show the plan without allocating or launching anything')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;stress' {
            [CompletionResult]::new('--time', '--time', [CompletionResultType]::ParameterName, 'How long to load them; the tests share it equally')
            [CompletionResult]::new('--test', '--test', [CompletionResultType]::ParameterName, 'The tests to run [default: both]')
            [CompletionResult]::new('--size', '--size', [CompletionResultType]::ParameterName, 'The memory to test on each device [default: 90% of what is free, or half of the CPU''s]')
            [CompletionResult]::new('--max-temperature', '--max-temperature', [CompletionResultType]::ParameterName, 'Unload and fail a device that gets hotter than this, in °C [default: its slowdown threshold]')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;report' {
            [CompletionResult]::new('--format', '--format', [CompletionResultType]::ParameterName, 'The format to print and save [default: a table; a saved file goes by its extension]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--redact', '--redact', [CompletionResultType]::ParameterName, 'Replace host names, UUIDs and paths with stand-ins, so that the result can be shared')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;check' {
            [CompletionResult]::new('--expect', '--expect', [CompletionResultType]::ParameterName, 'The GPUs that each host must have, such as 8xH100; repeat it for a second model')
            [CompletionResult]::new('--baseline', '--baseline', [CompletionResultType]::ParameterName, 'An earlier run to compare with; give several, or a directory, to allow for noise')
            [CompletionResult]::new('--require', '--require', [CompletionResultType]::ParameterName, 'A rule that every matching result or device must meet')
            [CompletionResult]::new('--rules', '--rules', [CompletionResultType]::ParameterName, 'A file of rules, one to a line; # starts a comment')
            [CompletionResult]::new('--junit', '--junit', [CompletionResultType]::ParameterName, 'Also save the verdicts as JUnit XML; ''-'' prints the XML instead of the table')
            [CompletionResult]::new('--tolerance', '--tolerance', [CompletionResultType]::ParameterName, 'How much worse a result may be: a percentage, or auto to learn it from the baseline''s noise [default: each test''s own]')
            [CompletionResult]::new('--test', '--test', [CompletionResultType]::ParameterName, 'Judge only these tests, by full name or family')
            [CompletionResult]::new('--skip', '--skip', [CompletionResultType]::ParameterName, 'Leave these tests out; a failed one still fails the check')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--healthy', '--healthy', [CompletionResultType]::ParameterName, 'Judge the machine by itself: its faults, throttling, links and built-in minimum speeds')
            [CompletionResult]::new('--outliers', '--outliers', [CompletionResultType]::ParameterName, 'Find the devices that fall behind others of their model, or are set up differently')
            [CompletionResult]::new('--trend', '--trend', [CompletionResultType]::ParameterName, 'Take the reports as a history, and fail a lasting loss of speed or growing memory damage')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;fit' {
            [CompletionResult]::new('--dtype', '--dtype', [CompletionResultType]::ParameterName, 'The weights'' type, such as bf16, f8, q4_0, q4_k_m, awq or nf4; with it, 135M counts parameters')
            [CompletionResult]::new('--context', '--context', [CompletionResultType]::ParameterName, 'Tokens in one sequence; 32k is 32768 [default: 4096, or fewer if the model has fewer]')
            [CompletionResult]::new('--batch', '--batch', [CompletionResultType]::ParameterName, 'Sequences held at once [default: 1]')
            [CompletionResult]::new('--kv-dtype', '--kv-dtype', [CompletionResultType]::ParameterName, 'The KV cache''s type [default: f16]')
            [CompletionResult]::new('--overhead', '--overhead', [CompletionResultType]::ParameterName, 'The allowance for the runtime: a size, or a percentage of the weights [default: 512MiB and 5%, or 25% if the KV cache is unknown]')
            [CompletionResult]::new('--lora', '--lora', [CompletionResultType]::ParameterName, 'Train only LoRA adapters of this rank, over weights that may be quantised')
            [CompletionResult]::new('--min-devices', '--min-devices', [CompletionResultType]::ParameterName, 'Spread the model over at least this many GPUs')
            [CompletionResult]::new('--max-devices', '--max-devices', [CompletionResultType]::ParameterName, 'Spread the model over at most this many GPUs')
            [CompletionResult]::new('--on', '--on', [CompletionResultType]::ParameterName, 'Answer for the machine of this saved report')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call or a request to the hub after this long [default: 60s and 20s]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--train', '--train', [CompletionResultType]::ParameterName, 'Add gradients, optimiser state and activations')
            [CompletionResult]::new('--checkpointing', '--checkpointing', [CompletionResultType]::ParameterName, 'Train with activation checkpointing')
            [CompletionResult]::new('--tensor-parallel', '--tensor-parallel', [CompletionResultType]::ParameterName, 'Split every layer evenly over GPUs of one model, as vLLM does, and count the sequences that fit')
            [CompletionResult]::new('--ids', '--ids', [CompletionResultType]::ParameterName, 'Print only the chosen devices, one to a line')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;watch' {
            [CompletionResult]::new('--interval', '--interval', [CompletionResultType]::ParameterName, 'Time between samples')
            [CompletionResult]::new('--count', '--count', [CompletionResultType]::ParameterName, 'Stop after N samples')
            [CompletionResult]::new('--prometheus', '--prometheus', [CompletionResultType]::ParameterName, 'Keep metrics in FILE for node_exporter''s textfile collector, and show nothing')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;doctor' {
            [CompletionResult]::new('--torch', '--torch', [CompletionResultType]::ParameterName, 'Also ask this interpreter''s PyTorch what it sees')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]')
            [CompletionResult]::new('--host', '--host', [CompletionResultType]::ParameterName, 'Run on these hosts through ssh: a name, a range such as ''gpu[01-64]'', or @FILE; can be repeated')
            [CompletionResult]::new('--launcher', '--launcher', [CompletionResultType]::ParameterName, 'Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]')
            [CompletionResult]::new('--parallel', '--parallel', [CompletionResultType]::ParameterName, 'How many hosts run at once; for watch, how many log in at once [default: 8]')
            [CompletionResult]::new('--remote-path', '--remote-path', [CompletionResultType]::ParameterName, 'Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]')
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--copy', '--copy', [CompletionResultType]::ParameterName, 'Send this binary to those hosts for the run, and remove it afterwards')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;generate' {
            [CompletionResult]::new('-o', '-o', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--output', '--output', [CompletionResultType]::ParameterName, 'Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON instead of a table')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'Show what drivers print, and every row of a long table')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'devtool;help' {
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List the devices, one row each (the default)')
            [CompletionResult]::new('info', 'info', [CompletionResultType]::ParameterValue, 'Show what devices can do, side by side')
            [CompletionResult]::new('diag', 'diag', [CompletionResultType]::ParameterValue, 'Say whether a machine, or a cluster, is good')
            [CompletionResult]::new('bench', 'bench', [CompletionResultType]::ParameterValue, 'Measure allocation, bandwidth, transfers, latency and compute')
            [CompletionResult]::new('stress', 'stress', [CompletionResultType]::ParameterValue, 'Load every device at once, check every result, and test the memory')
            [CompletionResult]::new('report', 'report', [CompletionResultType]::ParameterValue, 'Show saved reports and checks, several side by side')
            [CompletionResult]::new('check', 'check', [CompletionResultType]::ParameterValue, 'Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet')
            [CompletionResult]::new('fit', 'fit', [CompletionResultType]::ParameterValue, 'Say whether a model fits in memory, and on which devices')
            [CompletionResult]::new('watch', 'watch', [CompletionResultType]::ParameterValue, 'Show memory, load, temperature, power and processes as they change')
            [CompletionResult]::new('doctor', 'doctor', [CompletionResultType]::ParameterValue, 'Say why a device is missing or slow, and what to do about it')
            [CompletionResult]::new('generate', 'generate', [CompletionResultType]::ParameterValue, 'Print a man page, the JSON Schema or shell completions')
            [CompletionResult]::new('help', 'help', [CompletionResultType]::ParameterValue, 'Print this message or the help of the given subcommand(s)')
            break
        }
        'devtool;help;list' {
            break
        }
        'devtool;help;info' {
            break
        }
        'devtool;help;diag' {
            break
        }
        'devtool;help;bench' {
            break
        }
        'devtool;help;stress' {
            break
        }
        'devtool;help;report' {
            break
        }
        'devtool;help;check' {
            break
        }
        'devtool;help;fit' {
            break
        }
        'devtool;help;watch' {
            break
        }
        'devtool;help;doctor' {
            break
        }
        'devtool;help;generate' {
            break
        }
        'devtool;help;help' {
            break
        }
    })

    $completions.Where{ $_.CompletionText -like "$wordToComplete*" } |
        Sort-Object -Property ListItemText
}
