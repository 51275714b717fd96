# One node, for compose.yaml. The image's own settings acknowledge a write before it is on disk,
# which a core refuses.
commitlog_sync: batch
paxos_variant: v2

cluster_name: dunlin
num_tokens: 16
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: cassandra
rpc_address: cassandra
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: cassandra
data_file_directories: [/var/lib/cassandra/data]
commitlog_directory: /var/lib/cassandra/commitlog
hints_directory: /var/lib/cassandra/hints
saved_caches_directory: /var/lib/cassandra/saved_caches
