package failure

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"github.com/duckdb/duckdb-go/v2"
)

// ofOne looks at one link of a chain.
//
//nolint:errorlint // Why does the unwrapping
func ofOne(err error) Reason {
	switch e := err.(type) {
	case *duckdb.Error:
		return ofEngine(e)
	case syscall.Errno:
		return ofErrno(e)
	case s3Response:
		return ofS3(e)
	case *azcore.ResponseError:
		return OfAnswer(e.StatusCode, e.ErrorCode)
	case *smithy.DeserializationError:
		if errors.Is(e, io.ErrUnexpectedEOF) {
			return Unavailable
		}
	case *url.Error:
		return ofRequest(e)
	case *net.OpError:
		return ofRequest(e)
	}
	switch err {
	case fs.ErrNotExist:
		return NoFile
	case fs.ErrPermission:
		return NoPermission
	}
	return Unrecognised
}

// ofRequest takes a request that got no answer for a passing failure, unless asking again cannot help.
func ofRequest(err error) Reason {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case distrusted, errors.Is(err, http.ErrSchemeMismatch):
		return NoTLS
	case isLookup && lookup.IsNotFound, errors.Is(err, context.Canceled):
		return Unrecognised
	}
	return Unavailable
}

func ofErrno(errno syscall.Errno) Reason {
	switch errno {
	case syscall.ENOENT:
		return NoFile
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		return NoPermission
	case syscall.ECONNRESET, syscall.ECONNREFUSED, syscall.ECONNABORTED, syscall.EPIPE,
		syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH:
		return Unavailable
	}
	return Unrecognised
}

// s3Response is the AWS SDK's error for a response, which comes in several types.
type s3Response interface {
	HTTPStatusCode() int
	Unwrap() error
}

func ofS3(response s3Response) Reason {
	code := ""
	if api, ok := errors.AsType[smithy.APIError](response.Unwrap()); ok {
		code = api.ErrorCode()
	}
	return OfAnswer(response.HTTPStatusCode(), code)
}

// OfAnswer goes by a store's HTTP status and error code. Either may be missing.
func OfAnswer(status int, code string) Reason {
	switch code {
	case "NoSuchBucket", "ContainerNotFound": // these say nothing about the file
		return Unrecognised
	case "NoSuchKey":
		return NoFile
	case "ConditionalRequestConflict", "BlobAlreadyExists":
		return LostRace
	case "SlowDown", "ServiceUnavailable", "ServerBusy", "RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequests":
		return Throttled
	// An upload that has gone may have been completed. After a refusal of its clock, the SDK goes by the server's.
	case "InternalError", "RequestTimeout", "OperationTimedOut", "NoSuchUpload", "RequestTimeTooSkewed":
		return Unavailable
	case "ExpiredToken", "InvalidToken", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return BadCredentials
	case "AccessDenied":
		return NoPermission
	case "NotImplemented":
		return Unsupported
	}
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return NoFile
	case http.StatusPreconditionFailed:
		return LostRace
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return Throttled
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		return Unavailable
	case http.StatusUnauthorized:
		return BadCredentials
	case http.StatusForbidden:
		return NoPermission
	case http.StatusNotImplemented:
		return Unsupported
	}
	return Unrecognised
}
