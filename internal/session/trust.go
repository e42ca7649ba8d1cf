package session

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// systemBundles are where systems keep the certificate authorities that they trust.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// trust adds a file of certificate authorities to the system's. DuckDB has one list for all servers.
func (a *Access) trust(ctx context.Context, bundle string) error {
	certificates, err := os.ReadFile(bundle)
	if err != nil { // not wrapped, or a file that is missing here would pass for an absent object
		return problem.New("cannot read the certificate authorities: %v", err).Hint("check AWS_CA_BUNDLE")
	}
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if system, err := os.ReadFile(path); err == nil {
			certificates = slices.Concat(certificates, []byte("\n"), system)
			break
		}
	}
	if err := os.MkdirAll(a.engine.TempDir(), 0o700); err != nil {
		return err
	}
	path := filepath.Join(a.engine.TempDir(), "authorities.pem")
	if err := os.WriteFile(path, certificates, 0o600); err != nil {
		return err
	}
	return a.engine.Exec(ctx, "SET GLOBAL ca_cert_file = "+engine.Literal(path))
}
