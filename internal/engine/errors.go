package engine

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/problem"
)

// Error is a failure inside DuckDB, with secrets masked. Its text leaves out
// the SQL and any stack trace, since the SQL is rarely the user's own.
type Error struct {
	Message string
	Type    duckdb.ErrorType
	// AtCommit means that the COMMIT of a [Conn.Transaction] failed.
	AtCommit bool
	// Excerpt points at the offending line. Show it only for SQL that the user wrote.
	Excerpt string
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives the driver's own type of error, with the text that is fit to be shown.
func (e *Error) Unwrap() error { return &duckdb.Error{Type: e.Type, Msg: e.Message} }

// ErrClosed is the answer to any use of an engine after [Engine.Close].
var ErrClosed error = problem.Usage("the lake has been closed").Hint("open it again")

// Explain turns a driver error into an [Error], or into the context's error after a cancellation.
func (e *Engine) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e.closed.Load() {
		return ErrClosed
	}
	text := e.secrets.mask(withoutValues(err.Error()))
	for _, tail := range []string{"\n\nStack Trace:", "\nThis error signals an assertion failure"} {
		text, _, _ = strings.Cut(text, tail)
	}
	explained := &Error{Message: text, Type: duckdb.ErrorTypeUnknownType}
	if cause, ok := errors.AsType[*duckdb.Error](err); ok {
		explained.Type = cause.Type
	}
	if at := strings.Index(text, "\nLINE "); at >= 0 {
		explained.Message = text[:at]
		explained.Excerpt = strings.TrimRight(text[at+1:], "\n")
	}
	explained.Message = strings.TrimSpace(explained.Message)
	if strings.Contains(explained.Message, "DecryptionTransport::Finalize") {
		return problem.New("lakectl's DuckDB cannot decrypt a file; it fails on the data pages of version 2 that pyarrow writes").
			Hint("have DuckDB 2.0 write the table's files again").Because(explained)
	}
	return explained
}

// A scanner repeats the statement that its database refused, before the database's own message. PostgreSQL's has a severity.
var repeatedStatement = []*regexp.Regexp{
	regexp.MustCompile(`(?s)(Failed to \w+ query ").*'.*(": \pL+:  )`),
	regexp.MustCompile(`(?s)(Failed to \w+ query ").*'.*(": )`),
}

// withoutValues leaves out such a statement if it holds values, among which are rows and the keys of files.
func withoutValues(text string) string {
	for _, pattern := range repeatedStatement {
		if pattern.MatchString(text) {
			return pattern.ReplaceAllString(text, "$1...$2")
		}
	}
	return text
}

// The types of error that tell what is wrong with a statement or a value.
const (
	ParserError     = duckdb.ErrorTypeParser
	BinderError     = duckdb.ErrorTypeBinder
	CatalogError    = duckdb.ErrorTypeCatalog
	ConversionError = duckdb.ErrorTypeConversion
	InvalidInput    = duckdb.ErrorTypeInvalidInput
	NotImplemented  = duckdb.ErrorTypeNotImplemented
)

// IsType reports whether err comes from DuckDB and is of any of the types.
func IsType(err error, types ...duckdb.ErrorType) bool {
	engineErr, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(types, engineErr.Type)
}

// Says reports whether err comes from DuckDB and mentions any of the phrases, in any case.
// The scanners pass on their databases' errors as text only.
func Says(err error, phrases ...string) bool {
	engineErr, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	message := strings.ToLower(engineErr.Message)
	for _, phrase := range phrases {
		if strings.Contains(message, strings.ToLower(phrase)) {
			return true
		}
	}
	return false
}

// OutOfMemory reports whether a statement failed at DuckDB's memory limit.
func OutOfMemory(err error) bool {
	engineErr, ok := errors.AsType[*Error](err)
	return ok && engineErr.Type == duckdb.ErrorTypeOutOfMemory
}
