package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/temporal"

	"github.com/lakectl/lakectl/internal/problem"
)

// Server is a Temporal server, and how to reach it.
type Server struct {
	options client.Options
	warn    func(string)
}

// FindServer reads the SDK's usual variables and configuration file, which also give TLS and an API key.
// An address or a namespace that is not "" overrides them. Unlike the SDK, it has no default address.
func FindServer(address, namespace string, warn func(string)) (Server, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return Server{}, problem.Usage("Temporal's configuration is not valid: %v", err).
			Hint("check the TEMPORAL_* variables, and the file that TEMPORAL_CONFIG_FILE names")
	}
	options.HostPort = cmp.Or(address, options.HostPort)
	options.Namespace = cmp.Or(namespace, options.Namespace, client.DefaultNamespace)
	options.Logger = sdkLog(warn)
	options.DisableWorkerEnvironmentInfo = true
	if options.HostPort == "" {
		return Server{}, problem.Usage("no Temporal server is named").Hint("give --address HOST:PORT, or set TEMPORAL_ADDRESS")
	}
	return Server{options, warn}, nil
}

func (s Server) dial(ctx context.Context) (client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	c, err := client.DialContext(ctx, s.options)
	return c, s.explain(err)
}

// explain gives an error of the server's its next step.
func (s Server) explain(err error) error {
	if err == nil {
		return nil
	}
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return problem.New("Temporal at %s has no namespace %s", s.options.HostPort, s.options.Namespace).
			Hint("create it, or name another with --namespace").Because(err)
	}
	return problem.New("the request to Temporal at %s failed: %v", s.options.HostPort, err).
		Hint("check the address, and TEMPORAL_TLS and TEMPORAL_API_KEY if the server needs them").Because(err)
}

// isOutage reports whether the server may answer the same request later.
func isOutage(err error) bool {
	_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
	_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, overloaded := errors.AsType[*serviceerror.ResourceExhausted](err)
	return unavailable || slow || overloaded || errors.Is(err, context.DeadlineExceeded)
}

// sdkLog passes on the SDK's warnings, each with its error and none of its other fields.
type sdkLog func(string)

func (sdkLog) Debug(string, ...any) {}

func (sdkLog) Info(string, ...any) {}

func (l sdkLog) Error(message string, fields ...any) { l.Warn(message, fields...) }

func (l sdkLog) Warn(message string, fields ...any) {
	for _, field := range fields {
		err, isError := field.(error)
		if errors.Is(err, context.Canceled) || temporal.IsCanceledError(err) {
			return
		}
		if isError {
			message = fmt.Sprint(message, " ", err)
		}
	}
	l("Temporal: " + message)
}
