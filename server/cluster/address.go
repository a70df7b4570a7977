package cluster

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// OwnAddress returns the address at which other nodes reach a listener. For one that is bound to
// every interface, that is the machine's only routable address: IPv4 if it has any.
func OwnAddress(listener netip.AddrPort, interfaces func() ([]net.Addr, error)) (string, error) {
	if !listener.Addr().IsUnspecified() {
		return listener.String(), nil
	}
	addrs, err := interfaces()
	if err != nil {
		return "", err
	}
	var routable []netip.Addr
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			routable = append(routable, prefix.Addr())
		}
	}
	if slices.ContainsFunc(routable, netip.Addr.Is4) {
		routable = slices.DeleteFunc(routable, netip.Addr.Is6)
	}
	if len(routable) != 1 {
		return "", fmt.Errorf("gRPC listens on every interface, and this machine has %d addresses %v: "+
			"say with --advertise HOST:PORT where the other nodes reach this one", len(routable), routable)
	}
	return netip.AddrPortFrom(routable[0], listener.Port()).String(), nil
}
