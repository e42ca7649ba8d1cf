package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// icebergClients read the lake through `lakectl serve iceberg`.
var icebergClients = map[string]func(icebergRecipe) string{"spark": forSpark, "trino": forTrino, "pyiceberg": forPyIceberg}

// icebergRecipe is what a reader needs beside its credentials for the store.
type icebergRecipe struct {
	url string
	// s3 is nil unless some files are there.
	s3      *storage.S3Access
	onDisk  bool
	remarks []string
}

func connectIceberg(ctx context.Context, s *session.Session, options ConnectOptions) (string, error) {
	r := icebergRecipe{url: cmp.Or(options.URL, "http://"+server.DefaultListen)}
	parsed, err := url.Parse(r.url)
	isWeb := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
	if !isWeb || parsed.User != nil || strings.ContainsAny(r.url, " \\?#") {
		return "", problem.Usage("--url is not the URL of a server").Hint("give the one that `lakectl serve iceberg` prints")
	}
	r.remarks = []string{"Needs `lakectl serve iceberg` to be running, and its token in " + server.TokenVariable + "."}
	paths, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]string, error) { return tx.Files().ForeignStores(ctx) })
	if err != nil {
		return "", err
	}
	seen := map[string]bool{}
	for _, path := range append(paths, s.DataPath()) {
		scheme := storage.Scheme(path)
		switch {
		case seen[scheme]:
		case scheme == "":
			r.onDisk = true
			r.remarks = append(r.remarks, "The lake has files on disk, which the reader must find at the same paths.")
		case scheme == "s3":
			access, err := s.Storage.S3Access(ctx)
			if err != nil {
				return "", err
			}
			r.s3 = &access
			r.remarks = append(r.remarks, "Credentials for S3 come from the usual places, such as the AWS_* variables.")
		default:
			r.remarks = append(r.remarks, "Add the settings with which the reader reaches files at "+scheme+"://.")
		}
		seen[scheme] = true
	}
	return prefixed("# ", r.remarks) + icebergClients[options.Client](r), nil
}

// s3Settings gives the names that a reader has for them. Without one for the style of addresses, it goes by the endpoint.
func (r icebergRecipe) s3Settings(region, endpoint, pathStyle string) (settings [][2]string) {
	if r.s3 == nil {
		return nil
	}
	settings = [][2]string{{region, r.s3.Region}}
	if r.s3.Endpoint != "" {
		scheme := map[bool]string{false: "http://", true: "https://"}[r.s3.UseSSL]
		settings = append(settings, [2]string{endpoint, scheme + r.s3.Endpoint})
	}
	if r.s3.PathStyle && pathStyle != "" {
		settings = append(settings, [2]string{pathStyle, "true"})
	}
	return settings
}

func spell(format string, settings [][2]string) (text string) {
	for _, setting := range settings {
		text += fmt.Sprintf(format+"\n", setting[0], setting[1])
	}
	return text
}

func forSpark(r icebergRecipe) string {
	const lake = "spark.sql.catalog." + catalog.LakeName
	settings := [][2]string{
		{"type", "rest"}, {"uri", r.url}, {"token", "env:" + server.TokenVariable}, {"token-refresh-enabled", "false"},
		// Otherwise Spark goes on reading a table as it first loaded it.
		{"cache-enabled", "false"},
	}
	jars := "iceberg-spark-runtime"
	if r.s3 != nil {
		jars += " and iceberg-aws-bundle"
	}
	settings = append(settings, r.s3Settings("client.region", "s3.endpoint", "s3.path-style-access")...)
	return "# Spark also needs " + jars + " among its jars.\n" +
		lake + "=org.apache.iceberg.spark.SparkCatalog\n" + spell(lake+".%s=%s", settings)
}

func forTrino(r icebergRecipe) string {
	settings := [][2]string{
		{"connector.name", "iceberg"}, {"iceberg.catalog.type", "rest"}, {"iceberg.security", "READ_ONLY"},
		{"iceberg.rest-catalog.uri", r.url}, {"iceberg.rest-catalog.security", "OAUTH2"},
		{"iceberg.rest-catalog.oauth2.token", "${ENV:" + server.TokenVariable + "}"},
		{"fs.hadoop.enabled", fmt.Sprint(r.onDisk)},
	}
	if r.s3 != nil {
		settings = append(settings, [2]string{"fs.native-s3.enabled", "true"})
	}
	return spell("%s=%s", append(settings, r.s3Settings("s3.region", "s3.endpoint", "s3.path-style-access")...))
}

func forPyIceberg(r icebergRecipe) string {
	settings := append([][2]string{{"type", "rest"}, {"uri", r.url}}, r.s3Settings("s3.region", "s3.endpoint", "")...)
	return "import os\n\nfrom pyiceberg.catalog import load_catalog\n\n" +
		"settings = {\n" + spell("    %q: %q,", settings) + fmt.Sprintf("    \"token\": os.environ[%q],\n}\n", server.TokenVariable) +
		fmt.Sprintf("catalog = load_catalog(%q, **settings)\n", catalog.LakeName)
}
