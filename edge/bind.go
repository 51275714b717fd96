package edge

import (
	"context"
	"fmt"
	"net"
)

// bindAttempts bounds the search for a port that is free for both TCP and UDP.
const bindAttempts = 32

// bind opens the TCP port and, unless WebTransport is off, the same UDP port.
func bind(cfg Config) (*net.TCPListener, *net.UDPConn, error) {
	_, port, _ := net.SplitHostPort(cfg.Listen)
	anyPort := port == "0" || port == ""
	// WebSocket pings and HTTP's idle timeout do the work of TCP's keep-alive.
	tcpConfig := net.ListenConfig{KeepAlive: -1}
	for attempt := 1; ; attempt++ {
		listener, err := tcpConfig.Listen(context.Background(), "tcp", cfg.Listen)
		if err != nil {
			return nil, nil, err
		}
		tcp := listener.(*net.TCPListener)
		if cfg.DisableWebTransport {
			return tcp, nil, nil
		}
		udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(tcp.Addr().(*net.TCPAddr).AddrPort()))
		if err == nil {
			return tcp, udp, nil
		}
		_ = tcp.Close()
		if !anyPort || attempt == bindAttempts {
			return nil, nil, fmt.Errorf("bind the UDP port for WebTransport: %w", err)
		}
	}
}
