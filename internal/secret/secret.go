// Package secret knows what passwords, tokens and keys look like in text.
package secret

import "regexp"

// Masked stands in for a secret.
const Masked = "***"

const (
	keys = `secret|password|passwd|sslpassword|token|session_token|bearer_token|client_secret|key_id|` +
		`account_key|connection_string|encryption_key|motherduck_token`
	settings = `\w*(?:secret|password|token|key_id|connection_string)\w*`
	// parameters are those of connection strings and URLs.
	parameters = `password|passwd|token|accountkey|client_secret|secret_access_key|access_key_id|scram_\w+_key|` +
		`\bsig|signature|x-amz-credential`
	parameterValue = `(?:''(?:[^'\\]|\\.)*''|'(?:[^'\\]|\\.)*'|[^\s'"&;]+)`
	sqlString      = `(?:[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$\w*\$(?s:.*?)\$\w*\$)`
)

// The forms in which a secret appears in SQL, users' own included, and in connection strings.
var forms = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?i)([(,]\s*(?:meta_)?(?:` + keys + `)\s*(?:=>|:=)?\s*)` + sqlString), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(?i)(\bset\s+(?:global\s+|session\s+)?` + settings + `\s*(?:=|to)\s*)` + sqlString), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(?i)(add_parquet_key\s*\([^,]*,\s*)` + sqlString), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(?i)(extra_http_headers\s*)(?:map\s*)?\{(?:` + sqlString + `|[^}])*\}?`), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(?i)(footer_key_value: from_base64\()` + sqlString), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(?i)(` + parameters + `)=` + parameterValue), "${1}=" + Masked},
	{regexp.MustCompile(`(?i)((?:` + keys + `|\bs3_\w*key\w*)(?:\s*(?:=>?|:=)\s*|\s+))` + sqlString), "${1}'" + Masked + "'"},
	{regexp.MustCompile(`(://[^/\s:@]*:)[^\s/]*@`), "${1}" + Masked + "@"},
}

// In CREATE SECRET alone, a value may also be written as a name.
var (
	createSecret = regexp.MustCompile(`(?i)\bcreate\s+(?:\w+\s+){0,3}secret\b(?:` + sqlString + `|"[^"]*"|[^;])*`)
	nameAsValue  = regexp.MustCompile(`(?i)([(,]\s*\w*(?:` + keys + `)\s+)(?:` + sqlString + `|"(?:[^"]|"")*"|\w+)`)
)

// Mask hides whatever has the form of a password, token or key in SQL, a URL or a connection string.
func Mask(text string) string {
	text = createSecret.ReplaceAllStringFunc(text, func(statement string) string {
		return nameAsValue.ReplaceAllString(statement, "${1}'"+Masked+"'")
	})
	for _, form := range forms {
		text = form.pattern.ReplaceAllString(text, form.replacement)
	}
	return text
}

// In reports whether text holds a secret.
func In(text string) bool { return Mask(text) != text }
