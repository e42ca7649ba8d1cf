package laketest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"testing"
)

// Fate is what a proxy does with a client's message.
type Fate int

// The fates.
const (
	Pass       Fate = iota
	Drop            // the connection breaks before the server gets the message
	LoseAnswer      // the server gets it, and the connection breaks before the client gets the answer
	Refuse          // the client gets the edited message as the text of a fatal error
)

// PostgresProxy stands before the database at location, and returns its own location. edit gets the body
// of each message of a client's, the first one included, and returns what to send in its place.
func PostgresProxy(t testing.TB, location string, edit func(body []byte) ([]byte, Fate)) string {
	t.Helper()
	address, err := url.Parse(location)
	check(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", loopback+":0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	database := address.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forwardPostgres(t.Context(), client, database, edit)
		}
	}()
	address.Host = listener.Addr().String()
	address.RawQuery = "sslmode=disable&gssencmode=disable"
	return address.String()
}

func forwardPostgres(ctx context.Context, client net.Conn, database string, edit func([]byte) ([]byte, Fate)) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", database)
	if err != nil {
		return
	}
	defer server.Close()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for header := make([]byte, 4); ; header = make([]byte, 5) { // only the first message has no type
		if _, err := io.ReadFull(client, header); err != nil {
			return
		}
		length := header[len(header)-4:]
		body := make([]byte, binary.BigEndian.Uint32(length)-4)
		if _, err := io.ReadFull(client, body); err != nil {
			return
		}
		body, fate := edit(body)
		binary.BigEndian.PutUint32(length, uint32(len(body)+4))
		switch fate {
		case Pass:
			_, _ = server.Write(append(header, body...))
			continue
		case LoseAnswer:
			_ = client.Close()
			_, _ = server.Write(append(header, body...))
			<-answered
		case Refuse:
			fields := "SFATAL\x00C08P01\x00M" + string(body) + "\x00\x00"
			_, _ = client.Write(append(binary.BigEndian.AppendUint32([]byte{'E'}, uint32(len(fields)+4)), fields...))
		}
		return
	}
}
