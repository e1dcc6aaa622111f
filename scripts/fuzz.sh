#!/bin/sh
# Runs each fuzz test in turn. Usage: fuzz.sh TIME
set -eu
grep -rEo --include='*_test.go' '^func Fuzz\w+' . | while IFS=': ' read -r file _ name; do
	go test "$(dirname "$file")" -run '^$' -fuzz "^$name\$" -fuzztime "$1"
done
