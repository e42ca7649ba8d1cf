package footer

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"errors"
)

// ParseWithKey is [Parse] for the footer of a lake's file. The key is in base64, or "" if the file is not encrypted.
// DuckLake encrypts with AES-GCM and, unlike Parquet's specification, authenticates nothing beside the footer itself.
func ParseWithKey(encoded []byte, key string) (*Footer, error) {
	if key == "" {
		return Parse(encoded)
	}
	secret, err := base64.StdEncoding.DecodeString(key)
	if err != nil {
		return nil, errors.New("its key is not base64")
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	// The names of the algorithm and the key come first, and then the length of the rest.
	const lengthSize, longestNames = 4, 1024
	for at := 0; at+lengthSize <= min(len(encoded), longestNames); at++ {
		sealed := encoded[at+lengthSize:]
		if int(binary.LittleEndian.Uint32(encoded[at:])) != len(sealed) {
			continue
		}
		plain, err := gcm.Open(nil, nil, sealed, nil)
		if err != nil {
			return nil, err
		}
		return Parse(plain)
	}
	return nil, errors.New("its footer is not encrypted as DuckLake does")
}
