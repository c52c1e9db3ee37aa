#!/usr/bin/env bash
# Runs as root before the other containers, and fills the volume that they read as /etc/sagashop.
# Files go through it because the servers' users may not read a checkout that was made under a strict umask.
set -euo pipefail
cd /etc/sagashop

# write FILE MODE: replaces the file with stdin in one step. The group is that of our services.
write() {
    install -D --mode="$2" --group=sagashop /dev/stdin "$1.draft"
    sync "$1.draft"
    mv "$1.draft" "$1"
}

random() { head --bytes="$1" /dev/urandom | basenc --base16; }

# password NAME MODE CHOSEN: the password in force is the user's, or else one that is generated once.
password() {
    [ -s "generated/$1" ] || random 16 | write "generated/$1" 600
    printf %s "${3:-$(<"generated/$1")}" | write "$1-password" "$2"
}

password postgres 600 "${POSTGRES_PASSWORD:-}"
password service 640 "${SERVICE_PASSWORD:-}"
password rabbitmq 640 "${RABBITMQ_PASSWORD:-}"

# RabbitMQ applies `default_pass` only to a new volume, but imports definitions on every start.
# Its hash is base64(salt + SHA-256(salt + password)), with a salt of four bytes.
salt=$(random 4)
digest=$({ basenc --base16 --decode <<<"$salt" && cat rabbitmq-password; } | sha256sum | cut -c 1-64)
hash=$(basenc --base16 --decode <<<"$salt${digest^^}" | base64)
write rabbitmq.json 644 <<EOF
{
  "users": [{"name": "sagashop", "password_hash": "$hash", "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ["administrator"]}],
  "vhosts": [{"name": "/"}],
  "permissions": [{"user": "sagashop", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]
}
EOF
write rabbitmq.conf 644 <<EOF
definitions.import_backend = local_filesystem
definitions.local.path = $PWD/rabbitmq.json
EOF

rm -rf prometheus
cp -r /docker/prometheus .
chmod -R a+rX prometheus
