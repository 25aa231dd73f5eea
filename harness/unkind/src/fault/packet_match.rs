//! The remote endpoints of a pod partition, and the nftables rules that match their packets.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
};

use ipnet::IpNet;

use crate::{
    cluster::{
        Cluster, Member, Selection,
        kinds::{EndpointSlice, Service},
    },
    model::{Error, Result},
    require,
};

/// No process listens on this port, so a reachable address rejects the connection at once.
pub(super) const PROBE_PORT: u16 = 1;

/// Every combination of `addresses` and `ports`. Without `ports`, all traffic of the addresses.
#[derive(Clone, Debug, Default)]
pub(super) struct Endpoints {
    pub addresses: BTreeSet<IpAddr>,
    pub ports: BTreeSet<u16>,
}

pub(super) fn format_set(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("{{ {} }}", Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", "))
}

impl Endpoints {
    /// Formats one rule for each IP family. `side` is `s` to match the source, or `d` to match the destination.
    pub(super) fn format_rules(&self, side: char, statement: &str) -> String {
        let ports = match self.ports.is_empty() {
            true => String::new(),
            false => format!("meta l4proto {{ tcp, udp, sctp }} th {side}port {} ", format_set(&self.ports)),
        };
        let (ipv4, ipv6): (Vec<&IpAddr>, _) = self.addresses.iter().partition(|address| address.is_ipv4());
        let families = [("ip", ipv4), ("ip6", ipv6)].into_iter().filter(|(_, addresses)| !addresses.is_empty());
        families
            .map(|(family, addresses)| format!("{family} {side}addr {} {ports}{statement}; ", format_set(addresses)))
            .collect()
    }

    /// Returns one of the endpoints, but none on `own_addresses`, which are reached through loopback.
    pub(super) fn find_probe_address(&self, own_addresses: &[IpAddr]) -> Option<SocketAddr> {
        let has_route = |address: &IpAddr| own_addresses.iter().any(|own| own.is_ipv4() == address.is_ipv4());
        let address = self.addresses.iter().find(|address| has_route(address) && !own_addresses.contains(address))?;
        Some(SocketAddr::new(*address, self.ports.first().copied().unwrap_or(PROBE_PORT)))
    }
}

fn parse_addresses<'a>(texts: impl IntoIterator<Item = &'a String>) -> BTreeSet<IpAddr> {
    texts.into_iter().filter_map(|text| text.parse().ok()).collect()
}

/// Returns the `kubernetes` Service, which has the first address of the Service subnet, and the apiservers.
pub(super) fn list_apiserver_endpoints(cluster: &Cluster) -> Vec<Endpoints> {
    let subnets = cluster.topology.service_subnets.split(',').filter_map(|text| text.trim().parse::<IpNet>().ok());
    let service_addresses = subnets.filter_map(|subnet| subnet.hosts().find(|host| *host != subnet.network()));
    let node_addresses: Vec<String> =
        cluster.control_planes().map(|node| &node.member).flat_map(Member::addresses).collect();
    vec![
        Endpoints { addresses: service_addresses.collect(), ports: [443].into() },
        Endpoints { addresses: parse_addresses(&node_addresses), ports: [6443].into() },
    ]
}

/// Returns the cluster IPs of a Service, and its current endpoints.
pub(super) async fn list_service_endpoints(cluster: &Cluster, namespace: &str, name: &str) -> Result<Vec<Endpoints>> {
    let selection = Selection::all("v1", "Service", namespace).named(name);
    let Service { spec, .. } = cluster.api().get_view(selection).await?;
    if spec.r#type == "ExternalName" {
        return Err(Error::invalid(format!("{selection} is of type ExternalName, and has no address to partition")));
    }
    let label = format!("kubernetes.io/service-name={name}");
    let slices = Selection::all("discovery.k8s.io/v1", "EndpointSlice", namespace).labelled(&label);
    let slices: Vec<EndpointSlice> = cluster.api().list_views(slices).await?;
    let ports = spec.ports.iter().map(|port| port.port).collect();
    let mut endpoint_sets = vec![Endpoints { addresses: parse_addresses(&spec.cluster_ips), ports }];
    endpoint_sets.extend(slices.iter().map(|slice| Endpoints {
        addresses: parse_addresses(slice.endpoints.iter().flatten().flat_map(|endpoint| &endpoint.addresses)),
        ports: slice.ports.iter().flatten().filter_map(|port| port.port).collect(),
    }));
    endpoint_sets.retain(|endpoints| !endpoints.addresses.is_empty());
    require!(!endpoint_sets.is_empty(), "{selection} has neither a cluster IP nor an endpoint");
    Ok(endpoint_sets)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_endpoints(addresses: &[&str], ports: &[u16]) -> Endpoints {
        let addresses = addresses.iter().map(|text| text.parse().unwrap()).collect();
        Endpoints { addresses, ports: ports.iter().copied().collect() }
    }

    #[test]
    fn each_ip_family_gets_its_own_rule() {
        assert_eq!(
            create_endpoints(&["fd00::1", "10.0.0.1", "10.0.0.2"], &[]).format_rules('s', "drop"),
            "ip saddr { 10.0.0.1, 10.0.0.2 } drop; ip6 saddr { fd00::1 } drop; "
        );
        assert_eq!(
            create_endpoints(&["10.0.0.1"], &[53]).format_rules('d', "drop"),
            "ip daddr { 10.0.0.1 } meta l4proto { tcp, udp, sctp } th dport { 53 } drop; "
        );
    }

    #[test]
    fn probe_address_is_remote_and_of_a_family_that_the_pod_has() {
        let endpoints = create_endpoints(&["10.0.0.1", "fd00::1", "fd00::2"], &[]);
        let find = |own: &str| endpoints.find_probe_address(&[own.parse().unwrap()]).map(|address| address.to_string());
        assert_eq!(find("fd00::1").as_deref(), Some("[fd00::2]:1"));
        assert_eq!(find("10.0.0.1"), None);
    }
}
