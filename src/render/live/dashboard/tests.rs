use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::style::Color;

use super::*;
use crate::device::{Process, Readings};
use crate::judge::{Depth, concluded};
use crate::report::{BackendStatus, Finding, HostStatus, ProcessCommand};
use crate::units::GIB;

/// Returns a machine with copies of a real H100, each with one process and at this load.
fn node(cards: u32, load: f64) -> Snapshot {
    let mut report: Report =
        serde_json::from_str(include_str!("../../../../tests/fixtures/h100/cuda-default.json"))
            .unwrap();
    let h100 = report.devices.iter().find(|device| device.id == "cuda:0").unwrap().clone();
    report.devices.clear();
    report.results.clear();
    report.chosen.clear();
    let mut commands = Vec::new();
    for pid in 100..100 + cards {
        let process = Process { pid, name: Some("python".into()), used_bytes: Some(39 * GIB) };
        let readings = Readings {
            used_bytes: Some(40 * GIB),
            load: Some(load),
            power_watts: Some(350.0),
            temperature_celsius: Some(61.0),
            throttle_reasons: Some(vec!["power".into()]),
            health: Some(Default::default()),
            processes: Some(vec![process]),
            ..h100.readings.clone().unwrap()
        };
        let mut card = h100.clone();
        card.id = format!("cuda:{}", pid - 100);
        card.readings = Some(readings);
        report.devices.push(card);
        let line = Some(format!("python train.py --rank {}", pid - 100));
        commands.push(ProcessCommand { pid, user: Some("root".into()), line });
    }
    Snapshot { report: concluded(report, Depth::Readings), commands }
}

fn showing(snapshots: impl IntoIterator<Item = Snapshot>) -> Dashboard {
    let mut dashboard = Dashboard::new(&[], true);
    for snapshot in snapshots {
        dashboard.record(None, snapshot);
    }
    dashboard
}

fn drawn(dashboard: &mut Dashboard, width: u16, height: u16) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| dashboard.draw(frame)).unwrap().buffer.clone()
}

/// Returns the lines on the screen, with each run of white space replaced by one space.
fn screen(dashboard: &mut Dashboard, width: u16) -> Vec<String> {
    let buffer = drawn(dashboard, width, 24);
    let lines = buffer.content.chunks(width.into());
    let lines = lines.map(|cells| cells.iter().map(|cell| cell.symbol()).collect::<String>());
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Returns the line of the last of sixteen cards, and checks the lines around the cards.
fn last_card(dashboard: &mut Dashboard, width: u16) -> String {
    let lines = screen(dashboard, width);
    assert!(lines[0].ends_with("↓ more, q quits"), "{lines:#?}");
    assert!(lines[19].starts_with("cuda:0 100 root 39 GiB python"), "{lines:#?}");
    lines[17].clone()
}

fn after_scrolling(dashboard: &mut Dashboard, how: Scroll) -> Vec<String> {
    dashboard.scroll(how);
    screen(dashboard, 80)
}

fn has_colour(colour: bool) -> bool {
    let mut dashboard = Dashboard { colour, ..showing([node(2, 1.0)]) };
    drawn(&mut dashboard, 80, 24).content.iter().any(|cell| cell.fg != Color::Reset)
}

#[test]
fn sixteen_cards_fit_at_every_width() {
    let mut dashboard = showing([0.0, 0.5, 1.0].map(|load| node(16, load)));
    assert_eq!(last_card(&mut dashboard, 40), "cuda:15 █ 40/79 █ 100% █ 350 61 ok");
    assert_eq!(
        last_card(&mut dashboard, 80),
        "cuda:15 ██·· 40/79 ▄▄▄ ████ 100% ▁▄█ ██·· 350 ▄▄▄ 61 1980 ok power"
    );
    let wide = last_card(&mut dashboard, 200);
    assert!(
        wide.starts_with("cuda:15 H100 80GB HBM3 ████") && wide.contains("350/700 ▄▄▄ 61 1980 ok"),
        "{wide}"
    );
}

#[test]
fn few_cards_have_their_history_under_the_bars() {
    let mut dashboard = showing((0..100).map(|index| node(2, f64::from(index % 2))));
    for width in [40, 80, 200] {
        let lines = screen(&mut dashboard, width);
        assert!(lines[3].starts_with("H100") && lines[3].contains("▁█▁█ ▄▄▄▄"), "{lines:#?}");
        assert!(lines[8].starts_with("cuda:1 101 root 39 GiB python"), "{lines:#?}");
    }
    assert_eq!(dashboard.hosts[0].past["cuda:0"].len(), history::KEPT_SAMPLES);
}

#[test]
fn a_long_list_scrolls_under_its_header_and_stops_at_its_ends() {
    let mut dashboard = showing([node(40, 1.0)]);
    assert!(after_scrolling(&mut dashboard, Scroll::Lines(-5))[2].starts_with("cuda:0 "));
    assert!(after_scrolling(&mut dashboard, Scroll::Pages(1))[2].starts_with("cuda:22 "));
    let end = after_scrolling(&mut dashboard, Scroll::Lines(isize::MAX));
    assert_eq!(
        [&end[1], &end[23]],
        ["Device PID User Memory Command", "cuda:39 139 root 39 GiB python train.py --rank 39"]
    );
    assert!(after_scrolling(&mut dashboard, Scroll::Lines(-1))[23].starts_with("cuda:38 138"));
}

#[test]
fn faults_a_lost_card_and_a_dead_monitor_are_said_and_nothing_else_is_then_ok() {
    let mut snapshot = node(3, 1.0);
    let report = &mut snapshot.report;
    report.devices[0].readings =
        Some(Readings { error: Some("gone".into()), ..Readings::default() });
    report.findings = vec![Finding::fault("c", "cuda:1", "hot", "")];
    report.monitors[0].status = BackendStatus::Failed;
    report.monitors[0].reason = Some("crashed".into());
    snapshot.report = concluded(snapshot.report, Depth::Readings);
    for width in [40, 80, 200] {
        let all = screen(&mut showing([snapshot.clone()]), width).join("\n");
        for text in [
            "3 problems",
            "- LOST",
            " FAULT",
            " ?",
            "failed: crashed",
            "cuda:0: gone",
            "cuda:1: hot",
        ] {
            assert!(all.contains(text) && !all.contains(" ok"), "no '{text}' in\n{all}");
        }
    }
}

#[test]
fn a_fleet_shows_each_host_and_what_became_of_it() {
    let mut dashboard = Dashboard::new(&["a", "b", "c"].map(String::from), false);
    let mut down = node(0, 0.0);
    down.report.host.status = Some(HostStatus::Failed);
    down.report.host.reason = Some("refused".into());
    dashboard.record(Some("c"), down);
    dashboard.record(Some("a"), node(1, 1.0));
    let lines = screen(&mut dashboard, 80);
    assert!(lines[0].starts_with("3 hosts 1 x NVIDIA H100"), "{lines:#?}");
    assert_eq!(lines[5..8], ["b connecting", "c", "failed: refused"]);
    assert!(lines[9].starts_with("a cuda:0 100 root"), "{lines:#?}");
}

#[test]
fn a_fleet_whose_cards_do_not_fit_has_a_row_for_each_host_and_trouble_first() {
    let names: Vec<String> = (1..=12).map(|index| format!("gpu{index:02}")).collect();
    let mut dashboard = Dashboard::new(&names, false);
    for name in &names {
        let mut snapshot = node(8, 0.5);
        if name == "gpu09" {
            snapshot.report.devices[3].readings.as_mut().unwrap().ecc_uncorrected = Some(2);
            snapshot.report = concluded(snapshot.report, Depth::Readings);
        }
        dashboard.record(Some(name), snapshot);
    }
    let lines = screen(&mut dashboard, 100);
    assert_eq!(lines[2], "gpu09 8 50% 61 2800 FAULT cuda:3: 2 memory errors were not corrected");
    assert_eq!([&lines[3], &lines[13]], ["gpu01 8 50% 61 2800 ok", "gpu12 8 50% 61 2800 ok"]);
}

#[test]
fn escape_codes_stay_text_at_any_size() {
    let mut snapshot = node(1, 1.0);
    let evil = "\x1b[2J\u{9b}\u{202e}幅広\r".to_owned();
    let report = &mut snapshot.report;
    report.host.name = Some(evil.clone());
    report.devices[0].name = Some(evil.clone());
    report.findings = vec![Finding::fault("c", &evil, &evil, "")];
    snapshot.report = concluded(snapshot.report, Depth::Readings);
    snapshot.commands[0] = ProcessCommand { pid: 100, user: Some(evil.clone()), line: Some(evil) };
    let mut dashboard = showing([snapshot]);
    assert_eq!(screen(&mut dashboard, 200).concat().matches("�[2J").count(), 7);
    assert!(!dashboard.to_text(80).contains(['\x1b', '\u{9b}', '\u{202e}', '\r']));
    for (width, height) in (0..130).flat_map(|width| [(width, 0), (width, 2), (width, 9)]) {
        let buffer = drawn(&mut dashboard, width, height);
        assert!(buffer.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
    }
}

#[test]
fn colour_can_be_turned_off() {
    assert_eq!([true, false].map(has_colour), [true, false]);
}
