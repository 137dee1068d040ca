//! Device names: parsing and printing.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, suggestion};

/// A way of reaching devices: the part of a name before the colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Api(pub &'static str);

impl Api {
    pub const CPU: Api = Api("cpu");
    pub const DISK: Api = Api("disk");
    pub const NET: Api = Api("net");
}

/// Every API with its other spellings. A build that leaves one out still knows its name.
const APIS: [(&str, &[&str]); 11] = [
    ("cpu", &["host"]),
    ("cuda", &[]),
    ("rocm", &["hip"]),
    ("oneapi", &["xpu"]),
    ("opencl", &[]),
    ("vulkan", &[]),
    ("metal", &["mps"]),
    ("dx12", &[]),
    ("wgpu", &["webgpu"]),
    ("disk", &[]),
    ("net", &[]),
];

/// The part of a route that picks one of an API's devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Index(u32),
    Path(String),
}

/// One API's way to a device, such as `cuda:0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Route {
    pub api: Api,
    pub address: Address,
}

impl Route {
    pub fn new(api: Api, index: u32) -> Self {
        Self { api, address: Address::Index(index) }
    }

    pub fn index(&self) -> Result<u32> {
        match self.address {
            Address::Index(index) => Ok(index),
            Address::Path(_) => Err(Error::invalid(format!("{self} needs an index"))),
        }
    }
}

/// Anything that a user may type for a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Route(Route),
    Gpu(u32),
    /// A whole UUID or its start, with its `GPU-` or `MIG-` prefix.
    Uuid(String),
    Pci(String),
    Auto,
    Gpus,
    All,
}

impl Name {
    pub fn is_of(&self, api: Api) -> bool {
        matches!(self, Name::Route(route) if route.api == api)
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (head, tail) = match text.split_once(':') {
            Some((head, tail)) => (head, Some(tail)),
            None => (text, None),
        };
        let head = head.trim().to_ascii_lowercase();
        let name = match head.as_str() {
            "auto" => Name::Auto,
            "gpus" => Name::Gpus,
            "all" => Name::All,
            "gpu" => return Ok(Name::Gpu(parse_index(&head, tail)?)),
            "pci" => {
                return tail
                    .and_then(normalise_pci)
                    .map(Name::Pci)
                    .ok_or_else(|| Error::invalid("a PCI address looks like 'pci:0000:9b:00.0'"));
            }
            uuid if uuid.starts_with("gpu-") || uuid.starts_with("mig-") => parse_uuid(uuid)?,
            _ => return parse_route(&head, tail).map(Name::Route),
        };
        match tail {
            None => Ok(name),
            Some(_) => Err(Error::invalid(format!("'{name}' takes no index"))),
        }
    }
}

fn parse_route(head: &str, tail: Option<&str>) -> Result<Route> {
    let known = APIS.iter().find(|(name, others)| *name == head || others.contains(&head));
    let Some((name, _)) = known else { return Err(unknown_name(head)) };
    let api = Api(name);
    let address = if api == Api::DISK {
        Address::Path(parse_disk_path(tail)?)
    } else if api == Api::NET
        && let Some(interface) = tail
    {
        Address::Path(parse_interface(interface)?)
    } else {
        Address::Index(parse_index(api.0, tail)?)
    };
    Ok(Route { api, address })
}

fn parse_disk_path(tail: Option<&str>) -> Result<String> {
    match tail {
        Some(path) if !path.is_empty() => Ok(path.to_owned()),
        _ => Err(Error::invalid("a disk needs a path; did you mean 'disk:.'?")),
    }
}

fn parse_interface(name: &str) -> Result<String> {
    if name.is_empty() || name.contains('/') {
        return Err(Error::invalid("an interface looks like 'net:eth0'; 'net' alone chooses one"));
    }
    Ok(name.to_owned())
}

fn unknown_name(head: &str) -> Error {
    let known = APIS
        .iter()
        .flat_map(|(name, others)| others.iter().copied().chain([*name]))
        .chain(["gpu", "gpus", "auto", "all"]);
    let stem = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut hint = if stem != head && known.clone().any(|name| name == stem) {
        format!("; did you mean '{stem}:{}'?", &head[stem.len()..])
    } else {
        suggestion(head, known)
    };
    if hint.is_empty() {
        hint = "; try cpu, cuda:0, gpu:0, all or disk:PATH, or see 'devtool list'".to_owned();
    }
    Error::invalid(format!("unknown kind of device '{head}'{hint}"))
}

fn parse_index(head: &str, tail: Option<&str>) -> Result<u32> {
    let Some(tail) = tail.map(str::trim) else { return Ok(0) };
    if let Ok(index) = tail.parse()
        && !tail.starts_with('+')
    {
        return Ok(index);
    }
    let leading_digits = tail.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    let near: u32 = leading_digits.parse().unwrap_or(0);
    Err(Error::invalid(format!(
        "a device index is a whole number from 0; did you mean '{head}:{near}'?"
    )))
}

fn parse_uuid(lowercase: &str) -> Result<Name> {
    let (prefix, digits) = lowercase.split_at(4);
    if digits.len() < 4 || !digits.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-') {
        return Err(Error::invalid(
            "a UUID is 'GPU-' and at least four hexadecimal digits; for an index, write 'gpu:0'",
        ));
    }
    Ok(Name::Uuid(prefix.to_ascii_uppercase() + digits))
}

/// Converts a PCI address from any of the spellings that drivers use to the form `0000:9b:00.0`.
pub(crate) fn normalise_pci(text: &str) -> Option<String> {
    let (rest, function) = text.trim().split_once('.')?;
    let (domain, bus, slot) = match rest.split(':').collect::<Vec<_>>()[..] {
        [bus, slot] => ("0", bus, slot),
        [domain, bus, slot] => (domain, bus, slot),
        _ => return None,
    };
    let domain = parse_hex(domain, u32::MAX)?;
    let bus = parse_hex(bus, 0xff)?;
    let slot = parse_hex(slot, 0x1f)?;
    let function = parse_hex(function, 7)?;
    Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
}

fn parse_hex(text: &str, max: u32) -> Option<u32> {
    let value = u32::from_str_radix(text, 16).ok()?;
    if value > max || text.starts_with('+') {
        return None;
    }
    Some(value)
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::Index(0) if [Api::CPU, Api::NET].contains(&self.api) => {
                f.write_str(self.api.0)
            }
            Address::Index(index) => write!(f, "{}:{index}", self.api.0),
            Address::Path(path) => write!(f, "{}:{path}", self.api.0),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Route(route) => route.fmt(f),
            Name::Gpu(index) => write!(f, "gpu:{index}"),
            Name::Uuid(uuid) => f.write_str(uuid),
            Name::Pci(address) => write!(f, "pci:{address}"),
            Name::Auto => f.write_str("auto"),
            Name::Gpus => f.write_str("gpus"),
            Name::All => f.write_str("all"),
        }
    }
}

impl From<Route> for String {
    fn from(route: Route) -> String {
        route.to_string()
    }
}

impl TryFrom<String> for Route {
    type Error = Error;

    fn try_from(text: String) -> Result<Route> {
        match text.parse()? {
            Name::Route(route) => Ok(route),
            other => Err(Error::invalid(format!("'{other}' names no single route"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_have_one_printed_form() {
        for (typed, printed) in [
            ("HOST", "cpu"),
            ("cpu:0", "cpu"),
            ("Cuda", "cuda:0"),
            ("hip:3", "rocm:3"),
            ("xpu", "oneapi:0"),
            ("mps", "metal:0"),
            ("webgpu:1", "wgpu:1"),
            ("DISK:/Data/a:b", "disk:/Data/a:b"),
            ("NET", "net"),
            ("net:ib0", "net:ib0"),
            ("gpu", "gpu:0"),
            ("gpu-AB12cd34", "GPU-ab12cd34"),
            ("pci:00000000:9B:00.0", "pci:0000:9b:00.0"),
            ("pci:9b:00.0", "pci:0000:9b:00.0"),
        ] {
            assert_eq!(typed.parse::<Name>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn near_misses_get_a_suggestion() {
        for (typed, hint) in [
            ("cudaé", "'cuda'"),
            ("cuda1", "'cuda:1'"),
            ("cuda:2:junk", "'cuda:2'"),
            ("cuda:-1", "'cuda:0'"),
            ("disk:", "'disk:.'"),
            ("gpu-0", "'gpu:0'"),
            ("all:1", "no index"),
        ] {
            let message = typed.parse::<Name>().unwrap_err().to_string();
            assert!(message.contains(hint), "{typed}: {message}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(2000))]
        #[test]
        fn printing_and_parsing_gives_the_same_name(
            text in "(cpu|CUDA|hip|disk|gpu|GPU-|pci|all|é|):?[0-9a-fé:. +-]{0,12}"
        ) {
            if let Ok(name) = text.parse::<Name>() {
                prop_assert_eq!(name.to_string().parse::<Name>().unwrap(), name);
            }
        }
    }
}
