apiVersion: unkind/v1
kind: Steps
steps:
  - exec:
      node: all
      command: |
        for namespace in /proc/1/ns/net /run/netns/*; do
          [[ -e $namespace ]] || continue
          ! nsenter --net="$namespace" bash -c 'nft list tables; iptables-save; ip6tables-save' | grep -E 'unkind_partition|30059'
        done
        ! pgrep --full '^perl /run/unkind-degrade'
        ! compgen -G '/run/unkind-degrade*'
