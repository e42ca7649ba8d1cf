package footer

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// ParseWithKey is [Parse] for the footer of a lake's file. The key is in base64, or "" if the file is not encrypted.
func ParseWithKey(encoded []byte, key string) (*Footer, error) {
	_, plain, err := unseal(encoded, key)
	if err != nil {
		return nil, err
	}
	return Parse(plain)
}

// envelope is what encrypts a footer, or the zero value. DuckLake uses AES-GCM and,
// unlike Parquet's specification, authenticates nothing beside the footer itself.
type envelope struct {
	gcm cipher.AEAD
	// names says which algorithm and key. It comes before the length of the rest.
	names []byte
}

// Cipher returns what encrypts the parts of a file under a key in base64, or nil if the key is "".
func Cipher(key string) (cipher.AEAD, error) {
	if key == "" {
		return nil, nil
	}
	secret, err := base64.StdEncoding.DecodeString(key)
	if err != nil {
		return nil, errors.New("its key is not base64")
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Decrypt returns a file's [Cipher], and its footer in the clear.
func Decrypt(encoded []byte, key string) (_ cipher.AEAD, plain []byte, err error) {
	e, plain, err := unseal(encoded, key)
	return e.gcm, plain, err
}

func unseal(encoded []byte, key string) (e envelope, plain []byte, err error) {
	e.gcm, err = Cipher(key)
	if e.gcm == nil {
		return e, encoded, err
	}
	const lengthSize, longestNames = 4, 1024
	for at := 0; at+lengthSize <= min(len(encoded), longestNames); at++ {
		sealed := encoded[at+lengthSize:]
		if int(binary.LittleEndian.Uint32(encoded[at:])) == len(sealed) {
			e.names = encoded[:at]
			plain, err = e.gcm.Open(nil, nil, sealed, nil)
			return e, plain, err
		}
	}
	return e, nil, errors.New("its footer is not encrypted as DuckLake does")
}

func (e envelope) seal(plain []byte) []byte {
	if e.gcm == nil {
		return plain
	}
	sealed := e.gcm.Seal(nil, nil, plain, nil)
	return slices.Concat(e.names, binary.LittleEndian.AppendUint32(nil, uint32(len(sealed))), sealed)
}
