package config

import (
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
)

// Section is the least that logs in to a target's disk again. A copy may have pages after its target has left the config.
func (t Target) Section() string {
	text := "[[target]]\n" + conf.Line("name", t.Name) + conf.Line("service_guid", t.Service.String()) + conf.Line("initiator_ext", t.Extension.String())
	if t.LocalPort != 0 {
		text += conf.Line("local_port", t.LocalPort.String())
	}
	if len(t.Addresses) > 0 {
		return text + conf.Line("address", address.Strings(t.Addresses)...)
	}
	return text + conf.Line("port", address.Strings(t.Ports)...) + conf.Line("pkey", t.PKey.String())
}

// ParseSection gives nil for any text that Section has not written.
func ParseSection(text string) *Target {
	c, err := ParsePart(conf.Tree{Files: []conf.File{{Text: []byte(text)}}}, Self{})
	if err != nil || len(c.Targets) != 1 {
		return nil
	}
	return &c.Targets[0]
}
