//! A cluster's own network, whose subnet the engine chooses.

use ipnet::IpNet;

use super::ClusterProvisioner;
use crate::{
    cluster::Member,
    engine::ResourceGroup,
    model::{Error, Result},
};

impl ClusterProvisioner<'_> {
    pub(super) async fn create_network(&self, group: &ResourceGroup) -> Result<()> {
        let network_subnets = self.engine.create_network(&group.name, group.get_labels()).await?;
        let topology = &self.order.topology;
        let inside = [
            ("podSubnet", topology.pod_subnets.as_str()),
            ("serviceSubnet", &topology.service_subnets),
            ("nodes' addresses", Member::SUBNETS),
        ];
        for given in network_subnets {
            if let Some((name, subnets)) = inside.iter().find(|(_, subnets)| overlaps(&given, subnets)) {
                return Err(Error::inconclusive(format!(
                    "the engine gave the cluster's network the subnet {given}, which clashes with its {name}, {subnets}"
                ))
                .with_hint("choose other subnets under `networking` in a kind config, or in the engine's default-address-pools"));
            }
        }
        Ok(())
    }
}

/// `others` is a list with commas, as in a kind config. kind itself refuses what is no subnet.
fn overlaps(subnet: &str, others: &str) -> bool {
    let parse = |text: &str| text.trim().parse::<IpNet>().ok();
    let mut pairs = others.split(',').filter_map(|other| parse(subnet).zip(parse(other)));
    pairs.any(|(one, other)| one.contains(&other) || other.contains(&one))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_subnet_clashes_with_a_wider_and_with_a_narrower_one() {
        assert!(super::overlaps("192.168.16.0/20", "fd00::/56, 192.168.0.0/16"));
        assert!(super::overlaps("10.0.0.0/8", "10.244.0.0/16"));
        assert!(!super::overlaps("172.18.0.0/16", "10.96.0.0/16,fd00:10:96::/112"));
    }
}
