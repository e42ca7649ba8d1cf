package engine

import (
	"regexp"
	"strings"
	"sync"
)

const masked = "***"

// A value shorter than this is masked only where its context gives it away.
// Masking "pg" in every word would garble messages and betray the password.
const shortestMaskedAnywhere = 8

const (
	secretKeys = `secret|password|passwd|sslpassword|token|session_token|bearer_token|client_secret|key_id|` +
		`account_key|connection_string|encryption_key|motherduck_token`
	sqlString = `'(?:[^']|'')*'`
)

// The forms in which a secret appears in SQL, users' own included, and in connection strings.
var secretForms = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?i)([(,]\s*(?:meta_)?(?:` + secretKeys + `)\s*(?:=>|:=)?\s*)` + sqlString), "${1}'" + masked + "'"},
	{regexp.MustCompile(`(?i)(\bset\s+(?:global\s+|session\s+)?\w*(?:secret|password|token|key_id|connection_string)\w*\s*(?:=|to)\s*)` + sqlString), "${1}'" + masked + "'"},
	{regexp.MustCompile(`(?i)(footer_key_value: from_base64\()` + sqlString), "${1}'" + masked + "'"},
	{regexp.MustCompile(`(?i)\b((?:ssl)?password|passwd|\w*token|accountkey|sig|x-amz-signature|x-amz-credential)=(?:''(?:[^'\\]|\\.)*''|'(?:[^'\\]|\\.)*'|[^\s'"&;]+)`), "${1}=" + masked},
	{regexp.MustCompile(`(://[^/\s:@'"]*:)[^\s/'"]*@`), "${1}" + masked + "@"},
}

// concealer masks secrets by their form and by their known values.
type concealer struct {
	mu     sync.Mutex
	values []string
}

func (c *concealer) add(value string) {
	if len(value) < shortestMaskedAnywhere {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = append(c.values, strings.ReplaceAll(value, "'", "''"), value)
}

func (c *concealer) mask(text string) string {
	text = Mask(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range c.values {
		text = strings.ReplaceAll(text, value, masked)
	}
	return text
}

// Mask hides whatever has the form of a password, token or key in SQL, a URL or a connection string.
func Mask(text string) string {
	for _, form := range secretForms {
		text = form.pattern.ReplaceAllString(text, form.replacement)
	}
	return text
}
