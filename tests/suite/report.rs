//! `report`: reading what people saved, and showing it in each format.

use serde_json::{Value, json};

use crate::support::reports::{edited, machine};
use crate::support::{Document, QUICK, Sandbox};

#[test]
fn a_saved_report_looks_as_it_first_did() {
    let sandbox = Sandbox::new();
    for command in ["list", "info cpu", "doctor", &format!("bench cpu {QUICK}")] {
        let first = sandbox.run(&format!("{command} -o saved.json")).stdout;
        assert_eq!(sandbox.run("report saved.json").exits(0).stdout, first);
        assert_eq!(sandbox.run("report saved.json --json").stdout, sandbox.read("saved.json"));
    }
}

#[test]
fn however_it_was_saved_it_reads_the_same() {
    let sandbox = Sandbox::new();
    let report = machine("é7", &[1.0]);
    let expected = sandbox.save("a.json", &report).json("report a.json", 0);
    let text = sandbox.read("a.json");
    let mut sorted = report.clone();
    sorted.sort_all_objects();
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(unit).collect()
    };
    let fleet = json!({ "kind": "fleet", "schema_version": 1, "reports": [report] });
    for bytes in [
        format!("\u{FEFF}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        sorted.to_string().into_bytes(),
        format!("[{text}]").into_bytes(),
        fleet.to_string().into_bytes(),
    ] {
        let file = std::fs::File::open(sandbox.write("b.json", bytes)).unwrap();
        let output = sandbox.devtool("report - --json").stdin(file).output().unwrap();
        assert_eq!(crate::support::Run::from(output).exits(0).json(), expected);
    }
}

#[test]
fn what_a_later_version_added_is_kept() {
    let later = [
        ("/novelty", json!([1])),
        ("/devices/1/kind", json!("npu")),
        ("/results/0/params/shape", json!([2, 3])),
    ];
    let sandbox = Sandbox::new();
    let shown =
        sandbox.save("a.json", &edited(&machine("a", &[1.0]), &later)).json("report a.json", 0);
    assert!(
        later.iter().all(|(pointer, value)| shown.pointer(pointer) == Some(value)),
        "{shown:#}"
    );
}

#[test]
fn a_bad_file_is_refused_with_its_place_and_cause_and_the_output_is_spared() {
    let sandbox = Sandbox::new();
    let report = machine("a", &[1.0]);
    let text = serde_json::to_string_pretty(&report).unwrap();
    sandbox.write("kept.json", "precious");
    for (contents, cause) in [
        (text[..40].to_owned(), "bad.json: line 3, column 18: the file is cut short"),
        (String::new(), "bad.json: it is empty"),
        ("Device  Name".to_owned(), "line 1, column 1: not JSON"),
        (r#"{"name": "a package"}"#.to_owned(), "not a devtool report"),
        ("[".repeat(100_000), "bad.json: line 1"),
        (edited(&report, &[("/schema_version", json!("1"))]).to_string(), "a whole number"),
        (
            edited(&report, &[("/schema_version", json!(2))]).to_string(),
            "schema_version 2 is newer",
        ),
        (edited(&report, &[("/results/0/value", json!("fast"))]).to_string(), "invalid type"),
    ] {
        sandbox.write("bad.json", contents);
        sandbox.run("report bad.json -o kept.json").refuses(cause);
        sandbox.run("check bad.json --outliers --junit kept.json").refuses(cause);
    }
    sandbox.run("report absent.json").refuses("absent.json: cannot read it");
    sandbox.run("report lib").refuses("lib: it holds no report");
    sandbox
        .save("a.json", &report)
        .run("report a.json --format csv -o a.json")
        .refuses("is an input");
    assert_eq!((sandbox.read("kept.json"), sandbox.read("a.json")), ("precious".to_owned(), text));
}

#[test]
fn side_by_side_marks_changes_and_lists_differences() {
    let sandbox = Sandbox::new();
    let newer =
        [("/devices/1/driver_version", json!("590.1")), ("/results/1/method/revision", json!(2))];
    sandbox
        .save("old.json", &machine("a", &[1.0]))
        .save("new.json", &edited(&machine("b", &[0.667]), &newer));
    let run = sandbox.run("report old.json new.json").exits(0).stays_plain();
    run.prints("3.06 TB/s 2.04 TB/s -33% !").prints("590.1").prints("revision");
    let fleet = sandbox.json("report old.json new.json", 0);
    assert_eq!(
        (&fleet["kind"], &fleet["reports"][1]["host"]["target"]),
        (&json!("fleet"), &json!("b"))
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let name = "=cmd|' /C calc'!A0 <script>alert(1)</script> [x](http://y) \x1b[2J\u{202E}]]>\"\n";
    let hostile =
        ["/host/name", "/devices/1/name", "/results/0/test", "/results/0/key", "/results/1/reason"];
    let hostile = hostile.map(|pointer| (pointer, json!(name)));
    let sandbox = Sandbox::new();
    for nth in 0..10 {
        sandbox.save(&format!("all/{nth}.json"), &edited(&machine("a", &[1.0]), &hostile));
    }
    for files in ["all/0.json", "all/0.json all/1.json", "all"] {
        let shown = |format| sandbox.run(&format!("report {files} --format {format}")).exits(0);
        shown("table").stays_plain().prints("<script>");
        let html = shown("html").prints("&lt;script&gt;").stdout;
        assert!(!html.contains("<script") && !html.contains('\x1b') && !html.contains("src="));
        let markdown = shown("markdown").prints("calc").stdout;
        let is_bare = |mark: &str| markdown.replace(&format!("\\{mark}"), "").contains(mark);
        assert!(!["<script", "[x]", "|' /C", "\x1b"].into_iter().any(is_bare), "{markdown}");
        let csv = shown("csv").prints("'=cmd").stdout;
        assert!(!csv.replace("'=cmd", "").contains("=cmd") && !csv.contains('\x1b'), "{csv}");
    }
    sandbox.run("check all --require bandwidth>=1TB/s --outliers --junit out.xml").stays_plain();
    let xml = sandbox.read("out.xml");
    assert!(xml.contains("&lt;script&gt;") && !xml.contains("<script") && !xml.contains('\x1b'));
    #[cfg(unix)]
    if crate::support::needs_program("xmllint").is_some() {
        sandbox.shell("xmllint --noout out.xml").exits(0);
    }
}

#[test]
fn redaction_hides_names_and_keeps_what_tells_devices_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("private-project/file", "");
    let mut report =
        sandbox.json("bench disk:private-project --test disk.read --size 1MiB --time 1ms", 0);
    report["host"]["name"] = json!("secret-node");
    report["warnings"] = json!([{ "code": "any", "message": "secret-node is slow" }]);
    sandbox.save("disk.json", &report).save("a.json", &machine("secret-node", &[1.0, 1.0]));
    for format in ["table", "json", "markdown", "csv", "html"] {
        let text = sandbox
            .run(&format!("report disk.json a.json --redact --format {format}"))
            .exits(0)
            .stdout;
        assert!(!text.contains("secret") && !text.contains("private-project"), "{text}");
    }
    let fleet = sandbox.json("report a.json disk.json a.json --redact", 0);
    let [first, disk, again]: &[Value; 3] = fleet.items("reports").try_into().unwrap();
    assert!(first == again && first["host"]["name"] == disk["host"]["name"]);
    assert_ne!(first["devices"][1]["uuid"], first["devices"][2]["uuid"]);
    disk.device(disk["results"][0]["device"].as_str().unwrap());
}

#[test]
fn redaction_leaves_nothing_of_what_ssh_and_paths_say() {
    let sandbox = Sandbox::new();
    let mut report = sandbox.json("info disk:secret disk:secret-a/secret-b", 3);
    report["host"]["reason"] =
        json!("ssh: connect to host secret-jump.secret.example port 22: Connection refused");
    let messages = [
        "disk:my secret: cannot reach 'my secret'",
        "cannot start secret/python: 2001:db8::5ec and fe80::5ec%secret and 10.5.5.5, at 3 GB/s on 0000:9b:00.0",
    ];
    report["warnings"]
        .as_array_mut()
        .unwrap()
        .extend(messages.map(|text| json!({ "code": "any", "message": text })));
    let run = sandbox.save("a.json", &report).run("report a.json --redact --json").exits(0);
    let text = run.prints("Connection refused").prints("3 GB/s on 0000:9b:00.0").stdout;
    assert!(
        !["secret", "example", "5ec", "db8", "10.5"].iter().any(|left| text.contains(left)),
        "{text}"
    );
}

#[test]
fn the_saved_format_follows_the_extension() {
    let sandbox = Sandbox::new();
    sandbox
        .save("a.json", &machine("a", &[1.0]))
        .run("report a.json -o a.html")
        .exits(0)
        .prints("3.06 TB/s");
    sandbox.run("report a.json -o a.HTM").exits(0);
    assert!(sandbox.read("a.html").contains("<svg") && sandbox.read("a.HTM").contains("<svg"));
}
