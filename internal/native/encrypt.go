package native

import (
	"bytes"
	"crypto/cipher"
	"errors"
)

// DuckDB encrypts each page's header and its body on their own, and puts its length before each.

func appendEncrypted(to []byte, gcm cipher.AEAD, plain []byte) []byte {
	to = littleEndian.AppendUint32(to, uint32(len(plain)+gcm.Overhead()))
	return gcm.Seal(to, nil, plain, nil)
}

func decryptPages(gcm cipher.AEAD, encrypted []byte) (pages []byte, err error) {
	pages = make([]byte, 0, len(encrypted))
	for len(encrypted) > 0 {
		end := 4 + int(littleEndian.Uint32(encrypted))
		if end > len(encrypted) {
			return nil, errPageTooLong
		}
		if pages, err = gcm.Open(pages, nil, encrypted[4:end], nil); err != nil {
			return nil, errors.New("a page cannot be decrypted")
		}
		encrypted = encrypted[end:]
	}
	return pages, nil
}

// encrypt also takes the chunk's Bloom filter away, which would give its values away.
func (c *chunk) encrypt(gcm cipher.AEAD) error {
	const room, perPages = 256, 64 // each page grows by 64 bytes
	encrypted := make([]byte, 0, len(c.pages)+len(c.pages)/perPages+room)
	for p, err := range new(pageReader).eachPage(c.pages) {
		if err != nil {
			return err
		}
		encrypted = appendEncrypted(appendEncrypted(encrypted, gcm, p.header), gcm, p.body)
		if p.isDictionary() {
			c.meta.DataPageOffset = int64(len(encrypted))
		}
	}
	if again, err := decryptPages(gcm, encrypted); err != nil || !bytes.Equal(again, c.pages) {
		return ErrAltered
	}
	c.release()
	c.pages, c.bloom = encrypted, nil
	c.meta.TotalCompressedSize = int64(len(encrypted))
	return nil
}
