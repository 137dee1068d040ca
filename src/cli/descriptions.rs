//! The DESCRIPTION paragraph of each man page. These are kept out of the clap definitions, because
//! a long description there would also change the layout of `-h` and `--help`.

/// Returns the description of a command, or of `devtool` itself.
pub(super) fn description(command: &str) -> Option<&'static str> {
    Some(match command {
        "devtool" => {
            "devtool finds a machine's compute devices, shows what they can do, measures them, and \
             says whether the machine is good. It needs no vendor SDK. Every figure is measured \
             and verified, or it is left out with a reason. Without a command, devtool lists the \
             devices. To test a new machine, start with diag."
        }
        "list" => {
            "Use list to see which devices a machine has, and the names by which other commands \
             know them. Each device gets one row, even if several drivers can reach it. Nothing \
             is measured."
        }
        "info" => {
            "Use info to compare devices without measuring them. It shows each device's \
             capabilities, theoretical peaks and current readings, side by side. With --topology \
             it shows how the GPUs are connected."
        }
        "diag" => {
            "Use diag to accept a machine or a cluster, or to find its bad nodes. It reads the \
             health of the devices, tests them, and gives one verdict. After the verdict it lists \
             each problem with its remedy, and then what it could not check. It exits 0 for a \
             pass, 1 for a failure, and 3 if the answer is inconclusive."
        }
        "bench" => {
            "Use bench to measure how fast a device is. It runs the chosen tests, verifies their \
             output, and shows the median and the spread of each. Save the report with -o to \
             compare it later. bench exits 0 if its tests ran, even on a faulty card. Use check to \
             judge the card."
        }
        "stress" => {
            "Use stress to burn in a machine. It loads all chosen devices at the same time, so \
             that the power supply and the cooling are tested too. It verifies every result, \
             tests the memory, and records the rate, power and temperature over time. Each device \
             gets its own verdict, and one that fails does not stop the others."
        }
        "report" => {
            "Use report to read or share results that were saved earlier. It shows reports and \
             checks as a table, Markdown, a web page or Prometheus metrics, and also gives reports \
             as CSV or JSON. Several reports are shown side by side. It touches no device."
        }
        "check" => {
            "Use check to turn saved reports into a pass or a failure, for example in a CI job. It \
             can judge a machine's health, compare it with a baseline or with its own history, \
             apply your own rules, and find the slow devices in a fleet. These questions can be \
             combined. It exits 0 for a pass, 1 for a failure, and 3 if the answer is inconclusive."
        }
        "fit" => {
            "Use fit to learn whether a model fits in memory before you load or download it. It \
             adds up the weights, the KV cache and the runtime's overhead, or what training needs. \
             It compares the sum with the free memory of this machine, or of the machine in a \
             saved report. Every assumption is printed."
        }
        "watch" => {
            "Use watch to follow devices while they work, on this machine or on many. On a \
             terminal it fills the screen with their memory, load, power, temperature, health and \
             processes; press q to quit. Through a pipe it prints lines instead. It can also \
             write a log, or keep a file of Prometheus metrics up to date."
        }
        "doctor" => {
            "Use doctor when a device is missing or slower than it should be. It shows each driver \
             library with its version, and then each problem with its remedy. It runs no test on \
             the devices. With --torch it also compares what PyTorch sees."
        }
        "generate" => {
            "Use generate when you install or package devtool, or write a program that reads its \
             JSON. It prints a man page, the JSON Schema of one kind of document, or the \
             completions for a shell."
        }
        _ => return None,
    })
}
