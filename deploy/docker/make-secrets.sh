#!/bin/sh
# make-secrets.sh DIR OWNER gives each node of compose.yaml its secrets, in DIR/NODE. It makes
# them once, in DIR/authority, and copies the same ones on later runs.
set -eu
umask 077
cd "$1"

for secret in token-secret s3-access-key s3-secret-key; do
	[ -s "authority/$secret" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"authority/$secret"
done
dunlin cluster init authority/nodes --core core-1,core-2 --tiering tiering --edge edge-1,edge-2 >/dev/null

for node in core-1 core-2 tiering edge-1 edge-2; do
	mkdir -p "$node/credentials"
	cp "authority/nodes/$node"/* "$node/credentials"
	case $node in
	edge-*) cp authority/token-secret "$node" ;;
	*) cp authority/s3-access-key authority/s3-secret-key "$node" ;;
	esac
	chown -R "$2" "$node"
done

printf '{"identities": [{"name": "dunlin", "credentials": [{"accessKey": "%s", "secretKey": "%s"}], "actions": ["Admin"]}]}\n' \
	"$(cat authority/s3-access-key)" "$(cat authority/s3-secret-key)" >s3-keys/identities.json
