package extension

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
)

// An extension ends in eight text fields, last field first, and then a signature of all that precedes it.
const (
	fieldSize     = 32
	fieldCount    = 8
	signatureSize = 256
	footerSize    = fieldCount*fieldSize + signatureSize
	hashChunkSize = 1 << 20
)

// duckdbKeyPEM is the public key with which DuckDB signs its core extensions.
//
//go:embed duckdb.pem
var duckdbKeyPEM []byte

func duckdbKey() (*rsa.PublicKey, error) {
	block, _ := pem.Decode(duckdbKeyPEM)
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	key, ok := parsed.(*rsa.PublicKey)
	if !ok {
		return nil, errors.Join(errors.New("the built-in signing key is not an RSA key"), err)
	}
	return key, nil
}

// checkBuild reads only the footer, so it is cheap enough for every start.
func checkBuild(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	footer := make([]byte, footerSize)
	if _, err := file.Seek(-footerSize, io.SeekEnd); err != nil {
		return errors.New("it is too short to be an extension")
	}
	if _, err := io.ReadFull(file, footer); err != nil {
		return err
	}
	field := func(n int) string {
		return string(bytes.TrimRight(footer[(fieldCount-1-n)*fieldSize:][:fieldSize], "\x00"))
	}
	magic := field(0)
	system := field(1)
	version := field(2)
	abi := field(4)
	switch {
	case magic != "4":
		return errors.New("it is not a whole DuckDB extension")
	case system != platform():
		return fmt.Errorf("it is built for %q, not %s", system, platform())
	case abi != "C_STRUCT" && version != DuckDBVersion: // the stable C interface has versions of its own
		return fmt.Errorf("it is built for DuckDB %q, not %s", version, DuckDBVersion)
	}
	return nil
}

// Trusted skips the check of signatures. Only a process of tests sets it, before they run: it starts
// thousands of engines, and would spend a fifth of its time or more on files that were checked on download.
var Trusted bool

// Signed reports whether a file carries DuckDB's signature.
func Signed(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	key, err := duckdbKey()
	return err == nil && checkSignature(file, info.Size(), key) == nil
}

// checkSignature does the check that DuckDB does on loading.
func checkSignature(file *os.File, size int64, key *rsa.PublicKey) error {
	signed := size - signatureSize
	signature := make([]byte, signatureSize)
	if _, err := file.ReadAt(signature, signed); err != nil {
		return err
	}
	outer := sha256.New()
	for offset := int64(0); offset < signed; offset += hashChunkSize {
		inner := sha256.New()
		if _, err := io.Copy(inner, io.NewSectionReader(file, offset, min(hashChunkSize, signed-offset))); err != nil {
			return err
		}
		outer.Write(inner.Sum(nil))
	}
	if rsa.VerifyPKCS1v15(key, crypto.SHA256, outer.Sum(nil), signature) != nil {
		return errors.New("it does not carry DuckDB's signature")
	}
	return nil
}
