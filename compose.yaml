# Two replicas that share Redis, behind one port. See docs/gateways.md.
name: rehit

x-replica: &replica
  build: .
  command: ["serve", "--store", "redis://redis:6379"]
  environment:
    REHIT_CLIENT_TOKEN: ${REHIT_CLIENT_TOKEN:-}
    REHIT_ADMIN_TOKEN: ${REHIT_ADMIN_TOKEN:-}
    REHIT_STORE_SECRET: ${REHIT_STORE_SECRET:-}
  depends_on:
    redis:
      condition: service_healthy
  stop_grace_period: 15m # As long as --drain-seconds.
  restart: unless-stopped

services:
  # Each replica has a volume of its own, for its ledger.
  rehit-1:
    <<: *replica
    volumes: ["data-1:/data"]

  rehit-2:
    <<: *replica
    volumes: ["data-2:/data"]

  redis:
    image: redis:7.4-alpine
    # Signed conversations need their layouts after a restart.
    command: ["redis-server", "--appendonly", "yes"]
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s
    restart: unless-stopped

  balancer:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8787:8787"]
    configs:
      - source: balancer
        target: /etc/nginx/nginx.conf
    depends_on:
      rehit-1:
        condition: service_healthy
        restart: true
      rehit-2:
        condition: service_healthy
        restart: true
    stop_grace_period: 15m
    restart: unless-stopped

configs:
  balancer:
    # It balances TCP connections, so it buffers no stream, limits no body and logs no key.
    content: |
      events { worker_connections 8192; }
      stream {
        upstream replicas { server rehit-1:8787; server rehit-2:8787; }
        server { listen 8787; proxy_pass replicas; proxy_timeout 1h; }
      }

volumes:
  data-1:
  data-2:
  redis:
