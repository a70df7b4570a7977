# Salar's configuration: docs/configuration.md has the keys. `systemctl reload salar` reads it again.
data: /var/lib/salar

# To serve a network, add an entry from `salar token`, change these to :9470 and :9471, and restart.
listen: 127.0.0.1:9470
grpc_listen: 127.0.0.1:9471

# On a machine that runs anything else, say how much is Salar's.
# memory: 4GiB

# retention: 400d
