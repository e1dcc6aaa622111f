package main

import (
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m, program, main) }

func TestCommandLine(t *testing.T) { testkit.Scripts(t, program) }
