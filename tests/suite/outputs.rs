//! Where `-o` and `--junit` write, and what they must never replace.

use crate::support::reports::machine;
use crate::support::{Document, Sandbox, skip};

fn with_report() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("a.json", &machine("a", &[1.0]));
    sandbox
}

#[test]
fn a_stream_is_added_to_and_never_replaced() {
    let sandbox = with_report();
    for (line, added) in [
        ("check a.json --require gpus=1 --junit /dev/stdout >>log", "<testsuite"),
        ("check a.json --require gpus=1 --junit - >>log", "<testsuite"),
        ("info cpu -o /dev/stderr 2>>log", "schema_version"),
        ("info cpu -o /dev/fd/7 7>>log", "schema_version"),
        ("info cpu -o log >>log", "schema_version"),
        ("watch cpu --count 2 --interval 1ms -o log", "\"kind\":\"sample\""),
    ] {
        sandbox.write("log", "earlier\n");
        sandbox.shell(&format!("devtool {line} && echo later >>log")).exits(0);
        let log = sandbox.read("log");
        assert!(
            log.starts_with("earlier\n") && log.contains(added) && log.ends_with("later\n"),
            "{line}: {log}"
        );
    }
    // Without appending, the shell's own place in the file must move too.
    sandbox.shell("{ echo earlier; devtool info cpu -o /dev/stdout; echo later; } >log").exits(0);
    assert!(sandbox.read("log").starts_with("earlier\n{\n  \"kind\""));
    let xml = sandbox.run("check a.json --require gpus=2 --junit -").exits(1).stdout;
    assert!(
        xml.starts_with("<?xml") && xml.trim_end().ends_with('>') && !sandbox.path("-").exists()
    );
    sandbox.run("check a.json --healthy --junit - --json").refuses("both need standard output");
}

#[test]
fn no_input_of_any_command_is_overwritten() {
    let sandbox = with_report();
    sandbox.write("a", "a\n");
    sandbox.shell("ln -s a soft; ln a hard").exits(0);
    let before = [sandbox.read("a"), sandbox.read("a.json")];
    for line in [
        "devtool bench disk:a -o a",
        "devtool bench cpu disk:soft -o hard",
        "devtool info disk:a -o soft",
        "devtool stress disk:a -o ./a",
        "devtool watch disk:a -o a",
        "DEVTOOL_DEVICE=disk:a devtool bench -o a",
        "devtool doctor --torch ./a -o a",
        "devtool list --host @a -o a",
        "devtool list --host @a -o {host}",
        "devtool report - -o a.json <a.json",
        "devtool check - --healthy --junit a.json <a.json",
        "devtool check - --baseline . -o a.json <./a.json",
    ] {
        sandbox.shell(line).refuses("is an input");
        assert_eq!([sandbox.read("a"), sandbox.read("a.json")], before, "{line}");
    }
}

#[test]
fn a_dangling_link_is_followed_or_refused_before_any_work() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox
        .shell("mkdir d; ln -s new.json d/link; ln -s gone/new.json nowhere; ln -s loop loop")
        .exits(0);
    sandbox.run("info cpu -o d/link").exits(0);
    assert!(
        sandbox.path("d/link").is_symlink()
            && sandbox.read("d/new.json").contains("schema_version")
    );
    for name in ["nowhere", "loop"] {
        sandbox.run(&format!("bench cuda:0 -o {name}")).refuses("cannot write");
    }
    assert_eq!(sandbox.logged("context"), [""; 0]);
}

#[test]
fn a_file_that_cannot_be_replaced_is_saved_in_place() {
    // A mounted file, in a writable and in a read-only container; a directory that is not ours,
    // for root and for a user.
    let mount = "mount --bind outside.json inside/out.json";
    let locked = "ln -f outside.json inside/out.json && chmod a-w inside && ! touch inside/more";
    let ways = [
        ("unshare -rm", mount.to_owned()),
        ("unshare -rm", format!("mount --bind -o ro inside inside && {mount}")),
        ("setpriv --bounding-set=-dac_override", locked.to_owned()),
        ("", locked.to_owned()),
    ];
    let mut tried = 0;
    for (wrapper, setup) in ways {
        let sandbox = Sandbox::new();
        sandbox.write("inside/out.json", "");
        sandbox.write("outside.json", "x".repeat(100_000));
        let script = format!("{setup} && touch ready && devtool info cpu -o inside/out.json");
        let run = sandbox.shell(&format!("{wrapper} sh -c '{script}'"));
        sandbox.shell("chmod u+w inside");
        if sandbox.path("ready").exists() {
            tried += 1;
            run.exits(0);
            serde_json::from_str::<serde_json::Value>(&sandbox.read("outside.json"))
                .unwrap()
                .device("cpu");
            assert_eq!(sandbox.path("inside").read_dir().unwrap().count(), 1);
        }
    }
    if tried == 0 {
        skip("user namespaces, or a directory that it may not write");
    }
}

#[test]
fn a_saved_file_keeps_its_owner_group_and_mode() {
    let sandbox = Sandbox::new();
    sandbox.write("out.json", "old");
    // Root can give it to anyone, and a user to one of their other groups.
    sandbox.shell("chown 1234:5678 out.json || chgrp $(id -G | sed 's/.* //') out.json");
    sandbox.shell("chmod 640 out.json").exits(0);
    let access = || sandbox.shell("stat -c '%u:%g %a' out.json").exits(0).stdout;
    let before = access();
    sandbox.run("info cpu -o out.json").exits(0);
    assert_eq!(access(), before);
    assert!(sandbox.read("out.json").contains("schema_version"));
}

#[test]
fn a_saved_file_keeps_its_access_list() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    const NAME: &str = "system.posix_acl_access";
    let sandbox = Sandbox::new();
    let file = sandbox.write("out.json", "old");
    // After the version: the owner, the user 0, the group, the mask and the others, with their rights.
    let mut list = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in [(1u16, 6u16, !0u32), (2, 4, 0), (4, 0, !0), (16, 4, !0), (32, 0, !0)]
    {
        list.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    if setxattr(&file, NAME, &list, XattrFlags::empty()).is_err() {
        return skip("a file system with access lists");
    }
    sandbox.run("info cpu -o out.json").exits(0);
    let mut kept = [0; 100];
    let length = getxattr(&file, NAME, &mut kept[..]).unwrap();
    assert_eq!(kept[..length], list);
}

#[test]
fn what_a_killed_save_left_is_removed_and_nothing_else() {
    let sandbox = Sandbox::new();
    // The file size limit kills it in the middle of a save.
    let killed = "mkdir -p d; ulimit -c 0; ulimit -f 1; exec devtool info cpu -o d/out.json";
    for _ in 0..2 {
        assert_eq!(sandbox.shell(killed).code, None);
        assert_eq!(sandbox.path("d").read_dir().unwrap().count(), 1);
    }
    let in_use = std::fs::File::create(sandbox.path("d/.devtool-12345678.tmp")).unwrap();
    in_use.lock().unwrap();
    sandbox.write("d/.devtool-config", "the user's own");
    sandbox.run("info cpu -o d/other.json").exits(0);
    let left = sandbox.shell("LC_ALL=C ls -A d").stdout;
    assert_eq!(left, ".devtool-12345678.tmp\n.devtool-config\nother.json\n");
}
