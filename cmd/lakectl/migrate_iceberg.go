package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func newMigrateIcebergCommand(a *app) *cobra.Command {
	var f importFlags
	var catalog icebergCatalogFlags
	var source migrate.Iceberg
	var rewrites []string
	cmd := &cobra.Command{
		Use:   "iceberg SOURCE...",
		Short: "Bring in Iceberg tables, with their history and without copying data",
		Long: `Bring in Iceberg tables, with their history and without copying data.

A SOURCE is a metadata file, a table's folder or a warehouse folder, on disk or
in a bucket. With --from it is NAMESPACE.TABLE in that catalog, and may be a
glob. The source is only read. Run again, the command brings what is new.

A REST catalog's secret goes in LAKECTL_ICEBERG_TOKEN (a bearer token) or
LAKECTL_ICEBERG_CREDENTIAL (OAuth, as ID:SECRET).`,
		Example: `  lakectl migrate iceberg s3://warehouse/sales.db/orders --as sales.orders --dry-run
  lakectl migrate iceberg --from rest:https://catalog.example.com --warehouse prod 'sales.*'
  lakectl migrate iceberg --from glue: 'sales.*' --verify rows --copy --finish`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if source.Catalog == "" {
				if err := argsBetween(1, -1)(cmd, args); err != nil {
					return err
				}
			}
			for _, rewrite := range rewrites {
				r, err := parseRewrite(rewrite)
				if err != nil {
					return err
				}
				source.Rewrites = append(source.Rewrites, r)
			}
			source.Tables = args
			if source.Properties, err = catalog.properties(); err != nil {
				return err
			}
			return runImport(a, cmd, source, f)
		},
	}
	cmd.Flags().StringVar(&source.Catalog, "from", "", "find the tables in this `CATALOG`: rest:URL, glue: or sql:URI")
	cmd.Flags().StringArrayVar(&rewrites, "rewrite-path", nil, "look for the files of one folder in another (`OLD=NEW`)")
	catalog.add(cmd)
	f.add(a, cmd)
	f.addHistory(cmd)
	return cmd
}

// parseRewrite splits at the = that a path follows, since folders such as day=1 have their own.
func parseRewrite(text string) (migrate.PathRewrite, error) {
	at := strings.Index(text, "=")
	for i := range text {
		if rest, ok := strings.CutPrefix(text[i:], "="); ok && startsPath(rest) {
			at = i
			break
		}
	}
	if at <= 0 || at == len(text)-1 {
		return migrate.PathRewrite{}, problem.Usage("--rewrite-path %q is not of the form OLD=NEW", text).
			Hint("for example, hdfs://namenode/warehouse=s3://bucket/warehouse")
	}
	return migrate.PathRewrite{Old: text[:at], New: text[at+1:]}, nil
}

func startsPath(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	isScheme := strings.HasSuffix(first, ":") && !strings.Contains(first, "=")
	return isScheme || first == "" || first == "." || first == ".."
}

// icebergCatalogFlags configure the way to an Iceberg catalog.
type icebergCatalogFlags struct {
	warehouse, sigV4 string
	pairs            []string
}

func (f *icebergCatalogFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.warehouse, "warehouse", "", "the REST catalog's `WAREHOUSE`")
	flags.StringVar(&f.sigV4, "sigv4", "", "sign requests to the REST catalog for an AWS `SERVICE`: glue, s3tables or execute-api")
	flags.StringArrayVar(&f.pairs, "property", nil, "set a catalog property such as scope or oauth2-server-uri (`KEY=VALUE`)")
}

func (f *icebergCatalogFlags) properties() (map[string]string, error) {
	properties := map[string]string{"token": os.Getenv("LAKECTL_ICEBERG_TOKEN"), "credential": os.Getenv("LAKECTL_ICEBERG_CREDENTIAL")}
	if f.warehouse != "" {
		properties["warehouse"] = f.warehouse
	}
	if f.sigV4 != "" {
		properties["rest.sigv4-enabled"], properties["rest.signing-name"] = "true", f.sigV4
	}
	for _, pair := range f.pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok { // not shown, since it may be a secret
			return nil, problem.Usage("a --property has no value").Hint("write it as KEY=VALUE")
		}
		properties[key] = value
	}
	return properties, nil
}
