//! `--device`, and `wootz devices`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use wootz::{Client, Device};
use wootz_pjrt::client::DeviceName;

#[derive(Args)]
pub struct DeviceChoice {
    /// Where to run: cpu, tpu, cuda or pjrt:PATH. Add :N for a plugin's device N
    #[arg(long = "device", id = "device", value_name = "D", default_value = "cpu", value_parser = name)]
    pub name: String,
}

pub fn name(text: &str) -> Result<String> {
    DeviceName::parse(text)?;
    Ok(text.into())
}

impl DeviceChoice {
    pub fn client(&self) -> Result<Client> {
        Ok(Client::new()?.on(&Device::open(&self.name)?))
    }
}

#[derive(Args)]
pub struct Options {
    /// cpu, tpu, cuda or pjrt:PATH. No plugin is loaded unless it is named
    #[arg(value_name = "D", default_value = "cpu", value_parser = name)]
    names: Vec<String>,
}

pub fn devices(options: &Options, out: &mut dyn Write) -> Result<()> {
    for name in &options.names {
        let devices = Device::list(name)?;
        writeln!(out, "{}", devices[0].describe_compiler())?;
        for device in devices {
            writeln!(out, "  {device}  {}", device.kind())?;
        }
    }
    Ok(())
}
