#!/bin/sh
# release.sh VERSION DIR OS/ARCH... builds an archive for each target into DIR, with SHA256SUMS.
# Run it from the top of the repository.
set -eu
fail() { echo "release: $1" >&2; exit 1; }

[ $# -ge 3 ] || fail "give a version, a folder, and targets such as linux/amd64"
version=$1
case $version in '' | *[!A-Za-z0-9.+_-]*) fail "the version \"$version\" must be like v1.2.3" ;; esac
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
case "$*" in *windows/*) command -v zip >/dev/null || fail "archives for Windows need zip" ;; esac
sha256=sha256sum
command -v $sha256 >/dev/null || sha256="shasum -a 256"
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

# licences prints those of Go and of each module that is linked in.
licences() {
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/dunlin | sort -u
	} | while read -r module dir; do
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | sort | while read -r file; do
			printf '\n== %s: %s ==\n\n' "$module" "${file##*/}"
			cat "$file"
		done
	done
	cat web/dist/licenses.txt
}

for target; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=dunlin_${version}_${GOOS}_$GOARCH
	mkdir "$staging/$name"
	go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$staging/$name/" ./cmd/dunlin
	cp LICENSE README.md CHANGELOG.md "$staging/$name"
	licences >"$staging/$name/THIRD-PARTY-LICENSES.txt"
	[ "$GOOS" != linux ] || cp -R deploy/systemd "$staging/$name"
	if [ "$GOOS" = windows ]; then
		rm -f "$out/$name.zip"
		(cd "$staging" && zip -qr "$out/$name.zip" "$name")
	else
		tar -C "$staging" -czf "$out/$name.tar.gz" "$name"
	fi
done

cd "$out"
$sha256 "dunlin_${version}_"* >SHA256SUMS
cat SHA256SUMS
