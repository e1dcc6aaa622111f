package rig

import (
	"encoding/json"
	"fmt"
	"net"
	"time"
)

// monitor sends QEMU one command of its human monitor, once the lab is not paused.
func (g *Guest) monitor(line string) {
	g.lab.T.Helper()
	g.lab.control.Lock()
	defer g.lab.control.Unlock()
	g.tell(line)
}

// tell is monitor for a caller that has the lab's control.
func (g *Guest) tell(line string) {
	g.lab.T.Helper()
	var conn net.Conn
	g.lab.Await("the monitor of "+g.Name, time.Minute, func() bool {
		conn, _ = net.Dial("unix", g.file("monitor"))
		return conn != nil
	})
	if err := converse(conn, line); err != nil {
		g.lab.T.Fatalf("%s: %s: %v", g.Name, line, err)
	}
}

// ask is tell with no wait for QEMU to start, and does not fail the scenario.
func (g *Guest) ask(line string) error {
	conn, err := net.Dial("unix", g.file("monitor"))
	if err != nil {
		return err
	}
	return converse(conn, line)
}

// converse closes the connection, since QEMU takes only one at a time.
func converse(conn net.Conn, line string) error {
	defer conn.Close()
	const request = `{"execute":"qmp_capabilities"}{"execute":"human-monitor-command","id":"ours","arguments":{"command-line":%q}}`
	if _, err := fmt.Fprintf(conn, request, line); err != nil {
		return err
	}
	for decoder := json.NewDecoder(conn); ; {
		var reply struct {
			ID     string
			Return any
		}
		switch err := decoder.Decode(&reply); {
		case err != nil:
			return err
		case reply.ID == "ours" && reply.Return != "":
			return fmt.Errorf("%v", reply.Return)
		case reply.ID == "ours":
			return nil
		}
	}
}
