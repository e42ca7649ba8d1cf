package backend

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/lakectl/lakectl/internal/problem"
)

// serverAddress holds libpq's connection keywords, in the order given.
type serverAddress [][2]string

func (a serverAddress) get(key string) string {
	for _, pair := range slices.Backward(a) {
		if pair[0] == key {
			return pair[1]
		}
	}
	return ""
}

func (a serverAddress) without(keys ...string) serverAddress {
	return slices.DeleteFunc(slices.Clone(a), func(pair [2]string) bool { return slices.Contains(keys, pair[0]) })
}

var secretKeywords = []string{"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}

func (a serverAddress) String() string {
	return "postgres:" + a.without(secretKeywords...).keywords()
}

// connectionString has no password: DuckDB repeats the string in its errors, so that goes in a secret.
func (a serverAddress) connectionString() string {
	return append(a.without("password"), [2]string{"fallback_application_name", "lakectl"}).keywords()
}

func (a serverAddress) keywords() string {
	words := make([]string, len(a))
	for i, pair := range a {
		value := pair[1]
		if value == "" || strings.ContainsAny(value, `'\`) || strings.ContainsFunc(value, unicode.IsSpace) {
			value = "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		}
		words[i] = pair[0] + "=" + value
	}
	return strings.Join(words, " ")
}

// The error repeats nothing of the text, any part of which may be a password.
func errPostgresAddress() error {
	return problem.Usage("the PostgreSQL location is neither a URL nor a list of key=value settings").
		Hint("write postgres://user@host:5432/db or \"postgres:dbname=db host=h\", and put the password in PGPASSWORD or ~/.pgpass")
}

func parsePostgres(text string) (serverAddress, error) {
	_, rest, _ := strings.Cut(text, ":")
	for _, prefix := range []string{"//", "postgres://", "postgresql://"} {
		if after, ok := strings.CutPrefix(rest, prefix); ok {
			return parsePostgresURL(after)
		}
	}
	return parseKeywords(rest)
}

// parsePostgresURL follows libpq, which unlike net/url allows a list of hosts and an escaped socket folder.
func parsePostgresURL(text string) (serverAddress, error) {
	text, query, _ := strings.Cut(text, "?")
	authority, database, _ := strings.Cut(text, "/")
	var user, password string
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		user, password, _ = strings.Cut(authority[:at], ":")
		authority = authority[at+1:]
	}
	var hosts, ports []string
	for host := range strings.SplitSeq(authority, ",") {
		port := ""
		if colon := strings.LastIndex(host, ":"); colon > strings.LastIndex(host, "]") {
			host, port = host[:colon], host[colon+1:]
		}
		// An unescaped / or ? in a password leaves its halves where the port and the database belong.
		if strings.Trim(port, "0123456789") != "" || strings.Contains(database, "@") {
			return nil, errPostgresAddress()
		}
		hosts, ports = append(hosts, strings.Trim(host, "[]")), append(ports, port)
	}
	escaped := serverAddress{
		{"host", strings.Join(hosts, ",")}, {"port", strings.Join(ports, ",")},
		{"dbname", database}, {"user", user}, {"password", password},
	}
	for setting := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value, ok := strings.Cut(setting, "=")
		if !ok || !isKeyword(key) {
			return nil, errPostgresAddress()
		}
		escaped = append(escaped, [2]string{key, value})
	}
	var address serverAddress
	for _, pair := range escaped {
		value, err := url.PathUnescape(pair[1])
		if err != nil {
			return nil, errPostgresAddress()
		}
		if strings.Trim(value, ",") != "" {
			address = append(address, [2]string{pair[0], value})
		}
	}
	return address, nil
}

func isKeyword(key string) bool {
	return key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") == ""
}

func parseKeywords(text string) (serverAddress, error) {
	var address serverAddress
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		key, rest, ok := strings.Cut(text, "=")
		key = strings.TrimSpace(key)
		if !ok || !isKeyword(key) {
			return nil, errPostgresAddress()
		}
		var value string
		value, text, ok = cutKeywordValue(strings.TrimSpace(rest))
		if !ok {
			return nil, errPostgresAddress()
		}
		address = append(address, [2]string{key, value})
	}
	return address, nil
}

func cutKeywordValue(text string) (value, rest string, ok bool) {
	text, quoted := strings.CutPrefix(text, "'")
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			out.WriteByte(text[i])
		case quoted && c == '\'', !quoted && strings.IndexByte(" \t\r\n", c) >= 0:
			return out.String(), text[i+1:], true
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), "", !quoted
}
