package main

import (
	"context"
	"net"
	"os/exec"
	"testing"
	"time"
)

func TestCompletionGivesUpOnASilentCatalog(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	env, err := programEnv()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// With no timeout of its own, PostgreSQL's client would wait for ever.
	location := "postgres://etl@" + silent.Addr().String() + "/lake?connect_timeout=0"
	cmd := exec.CommandContext(ctx, "lakectl", "__complete", "describe", "-c", location, "")
	cmd.Dir, cmd.Env = t.TempDir(), env
	if out, err := cmd.Output(); err != nil || string(out) != ":4\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
