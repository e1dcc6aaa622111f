#!/bin/sh
# Prints the licences of what is linked into the programs.
set -eu
export LC_ALL=C
cd "$(dirname "$(readlink -f "$0")")/.."

{
	echo "Go $(go env GOROOT)"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u
} | while read -r module dir; do
	echo "== $module"
	find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -name 'NOTICE*' \) | sort | xargs -r -d '\n' cat
done
