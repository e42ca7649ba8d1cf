package failure

import (
	"regexp"
	"strings"
)

// DuckDB's scanner passes on PostgreSQL's message without its SQLSTATE, and only a superuser may
// choose the language. So each state is known by a name that no language changes, or else by the
// words that the server's own translations have for it. The first that fits decides.
var postgresStates = []struct {
	state   string
	reason  Reason
	pattern *regexp.Regexp
}{
	{"23505", LostRace, anyOf(`_pkey\b`, `pg_\w+_nsp_index`, `pg_namespace_nspname_index`)},
	{"42501", NoPermission, anyOf(`permission denied`, `must be owner`, `keine Berechtigung`,
		`permiso denegado`, `droit refusé`, `permesso negato`,
		`アクセスが拒否`, `წვდომა აკრძალულია`, `접근 권한 없음`, `нет доступа`, `rättighet saknas`, `немає дозволу`, `权限不够`)},
	{"25006", NoPermission, anyOf(`(?i:read-only.trans)`, `sólo lectura`, `lecture seule`, `sola lettura`,
		`リードオンリー`, `읽기 전용`, `только чтение`,
		`лише для читання`, `只读`)},
	{"42P07", Exists, anyOf(`already exists`, `existiert bereits`, `ya existe`, `existe déjà`, `esiste già`,
		`すでに存在`, `უკვე არსებობს`, `이미 있습니다`,
		`уже существует`, `finns redan`, `вже існує`, `已经存在`)},
	{"40001", LostRace, anyOf(`(^| )s[eé]riali[sz](e|ar|er|era|ieren|zare|zazione) `, `直列化`, `სერიალიზაცია`,
		`순차적 액세스`, `сериализовать`, `серіалізувати`,
		`串行访问`, `序列化访问`)},
	{"40P01", LostRace, anyOf(`(?i:(^|[ (])deadlock([ )]|$))`, `デッドロック`,
		`ურთიერთბლოკირება`, `взаимоблокировка`, `взаємне блокування`, `死锁`)},
	{"55P03", Locked, anyOf(`lock timeout`, `Zeitüberschreitung einer Sperre`, `espera de candados`,
		`obtention des verrous`, `timeout di lock`,
		`ロックのタイムアウト`, `ბლოკის მოლოდინის`, `잠금 대기 시간 초과`,
		`тайм-аута блокировки`, `lås-timeout`, `тайм-аут блокування`, `锁超时`)},
	{"25P03", SessionEnded, anyOf(`idle-in-transaction timeout`)},
	{"57P01", Unavailable, anyOf(`^terminating connection`)},
}

// connectionReasons go by the account of a connection that did not come about.
var connectionReasons = []struct {
	reason  Reason
	pattern *regexp.Regexp
}{
	{Unsupported, anyOf(`(?i)startup (parameter|option)|command-line options|unsupported .*option`)}, // from a connection pooler
	{BadCredentials, anyOf(`password`, `authentication`, `pg_hba`, `role "`)},
	{NoDatabase, anyOf(`does not exist`)},
	{Unavailable, anyOf(`Connection refused`, `timeout expired`, `timed out`,
		`closed the connection`, `the database system is`, `too many clients`)},
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	// libpq puts two spaces after the severity. The last such line counts, since the statement comes first and may hold anything.
	serverMessage = regexp.MustCompile(`(?s)^.*(?:Failed to \w+ (?:query|COPY) ".*"|Failed to copy data|for COPY|from Postgres): ` +
		`\pL+(?: \pL+)?:  ([^\n]*)`)
	// libpq's own messages are in English.
	connectionLost = regexp.MustCompile(`(?s)(": |Postgres: |PQputCopy\w+: |COPY: |data: )` +
		`(server closed the connection unexpectedly|could not (receive|send) data|` +
		`no connection to the server|SSL (SYSCALL error|connection has been closed))[^"]*$|Failed to execute query ".*":\s*$`)
	notConnected = regexp.MustCompile(`(?s)Unable to connect to Postgres at ".*?": (?:.*failed: (?:FATAL: +)?)?([^\n]*)`)
)

func ofPostgres(text string) (reason Reason, fromPostgres bool) {
	if match := notConnected.FindStringSubmatch(text); match != nil {
		for _, known := range connectionReasons {
			if known.pattern.MatchString(match[1]) {
				return known.reason, true
			}
		}
		return Unrecognised, true
	}
	if connectionLost.MatchString(text) && !strings.Contains(text, "idle-in-transaction timeout") {
		return Unavailable, true
	}
	match := serverMessage.FindStringSubmatch(text)
	if match == nil {
		return Unrecognised, false
	}
	for _, known := range postgresStates {
		if known.pattern.MatchString(match[1]) {
			return known.reason, true
		}
	}
	return Unrecognised, true
}

// Brief is an error's text, and for a connection to PostgreSQL that did not come about just the cause.
func Brief(err error) string {
	if match := notConnected.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return err.Error()
}
