package engine

import (
	"strings"
	"sync"

	"github.com/lakectl/lakectl/internal/secret"
)

// A value shorter than this is masked only where its context gives it away.
// Masking "pg" in every word would garble messages and betray the password.
const shortestMaskedAnywhere = 8

// masker masks secrets by their form and by their known values.
type masker struct {
	mu     sync.Mutex
	values []string
}

func (c *masker) add(value string) {
	if len(value) < shortestMaskedAnywhere {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = append(c.values, strings.ReplaceAll(value, "'", "''"), value)
}

func (c *masker) mask(text string) string {
	text = secret.Mask(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range c.values {
		text = strings.ReplaceAll(text, value, secret.Masked)
	}
	return text
}
