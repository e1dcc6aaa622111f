package rig

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	bootLimit    = 5 * time.Minute
	commandLimit = 4 * time.Minute
)

func (g *Guest) dial(limit time.Duration) (*ssh.Client, error) {
	key, err := os.ReadFile(filepath.Join(filepath.Dir(g.image), "id_ed25519"))
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return nil, err
	}
	address := fmt.Sprintf("127.0.0.1:%d", g.sshPort)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	// QEMU accepts the connection long before the guest does.
	defer g.lab.after(limit, func() { _ = conn.Close() })()
	link, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), //nolint:gosec // our own guest, on loopback
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(link, channels, requests), nil
}

// connect waits for the boot if need be.
func (g *Guest) connect() {
	g.lab.T.Helper()
	patience := 6 * time.Second
	g.lab.Await("ssh on "+g.Name, bootLimit, func() bool {
		if g.IsOff() {
			g.lab.T.Fatalf("%s is off", g.Name)
		}
		if g.client == nil {
			g.repeatSpoiltBoot()
			// A try that is given up has cost the guest as much as a login, so later ones get longer.
			g.client, _ = g.dial(patience)
			patience = min(patience+2*time.Second, 20*time.Second)
		}
		return g.client != nil
	})
}

func (g *Guest) disconnect() {
	if g.client != nil {
		_ = g.client.Close()
		g.client = nil
	}
}

// logOut returns once the guest has seen the login end.
func (g *Guest) logOut() {
	g.disconnect()
	g.lab.Sleep(time.Second)
}

// LogInAgain makes the next command a new login, as one that was open before a hold is held too.
func (g *Guest) LogInAgain() { g.disconnect() }

func (g *Guest) exec(command string, input io.Reader, limit time.Duration) (output string, code int, err error) {
	defer func(start time.Time) {
		fmt.Fprintf(&g.lab.commands, "%6.1f %5.1f %s# %.120q\n", start.Sub(g.lab.began).Seconds(), g.lab.Since(start).Seconds(), g.Name, command)
	}(g.lab.Now())
	client := g.client
	defer g.lab.after(limit, func() { _ = client.Close() })()
	session, err := client.NewSession()
	if err != nil {
		g.disconnect()
		return "", 0, err
	}
	defer session.Close()
	session.Stdin = input
	// ssh carries the two streams apart, and would mix up their order.
	raw, err := session.CombinedOutput("exec 2>&1; set -eo pipefail\n" + command)
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) {
		code, err = exit.ExitStatus(), nil
	} else if err != nil {
		g.disconnect()
	}
	return strings.TrimSpace(string(raw)), code, err
}

// Try runs shell commands as root, up to the first that fails, and returns their output and exit code.
func (g *Guest) Try(command string) (string, int) {
	g.lab.T.Helper()
	g.connect()
	output, code, err := g.exec(command, nil, commandLimit)
	if err != nil {
		if !g.IsOff() {
			g.BlockedTasks() // for the console, in case the command hangs
		}
		g.lab.T.Fatalf("%s# %s\n%s\n%v", g.Name, command, output, err)
	}
	return output, code
}

// Run is Try for commands that must succeed.
func (g *Guest) Run(command string) string {
	g.lab.T.Helper()
	output, code := g.Try(command)
	if code != 0 {
		g.lab.T.Fatalf("%s# %s\n%s\nexit %d", g.Name, command, output, code)
	}
	return output
}

// Put copies a file of this machine into the guest, as a program.
func (g *Guest) Put(from, to string) {
	g.lab.T.Helper()
	file, err := os.Open(from)
	g.lab.must(err)
	defer file.Close()
	g.connect()
	if output, code, err := g.exec(fmt.Sprintf("cat >%[1]s.new; chmod 755 %[1]s.new; mv %[1]s.new %[1]s", to), file, commandLimit); code != 0 || err != nil {
		g.lab.T.Fatalf("copying %s to %s: %s %v", from, g.Name, output, err)
	}
}
