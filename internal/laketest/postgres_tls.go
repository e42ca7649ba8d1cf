package laketest

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

const certificateFile = "server.crt"

var postgresTLS = service{tool: tool.Postgres, start: func(s *server) error {
	// Go's own test certificate, which is for 127.0.0.1.
	sample := httptest.NewTLSServer(nil)
	sample.Close()
	key, err := x509.MarshalPKCS8PrivateKey(sample.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return err
	}
	for name, block := range map[string]*pem.Block{
		certificateFile: {Type: "CERTIFICATE", Bytes: sample.Certificate().Raw}, "server.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		if err := s.writeFile(name, pem.EncodeToMemory(block)); err != nil {
			return err
		}
	}
	if err := s.writeFile("hba.conf", []byte("hostssl all all "+loopback+"/32 scram-sha-256\n")); err != nil {
		return err
	}
	return startPostgres(s, "ssl=on", "ssl_cert_file=../"+certificateFile, "ssl_key_file=../server.key",
		"hba_file="+filepath.Join(s.dir, "hba.conf"))
}}

// PostgresTLS is [Postgres] on a server that takes only encrypted connections. It also returns the file of its certificate.
func PostgresTLS(t testing.TB) (url, certificate string) {
	t.Helper()
	s := postgresTLS.get(t)
	return newDatabase(t, s), filepath.Join(s.dir, certificateFile)
}

// writeFile makes a file that only the server's account can read.
func (s *server) writeFile(name string, content []byte) error {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil || s.account == nil {
		return err
	}
	return os.Chown(path, int(s.account.Uid), int(s.account.Gid))
}
