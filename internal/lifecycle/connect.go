package lifecycle

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Clients lists the programs that [Connect] has settings for.
func Clients() []string {
	return []string{"duckdb", "python", "dbt", "sqlmesh", "sqlmesh-python", "spark", "trino", "pyiceberg"}
}

// ConnectOptions say what to connect.
type ConnectOptions struct {
	Client string
	// Author is who the commits of dbt and SQLMesh are by. If it is empty, they are by the user who runs those.
	Author string
	// PluginDir is where the plugin that the profile for dbt names is saved.
	PluginDir string
	// URL is that of the Iceberg server, if it is not the default.
	URL string
}

// Connect returns the text that connects a client to the lake. It refers to secrets, and never holds one.
func Connect(ctx context.Context, lake *ducklake.Lake, options ConnectOptions) (string, error) {
	s := session.Of(lake)
	if icebergClients[options.Client] != nil {
		return connectIceberg(ctx, s, options)
	}
	if options.URL != "" {
		return "", problem.Usage("--url is only for the readers of `lakectl serve iceberg`").Hint("name spark, trino or pyiceberg")
	}
	r, err := s.Recipe(ctx)
	if err != nil {
		return "", err
	}
	switch options.Client {
	case "duckdb":
		return forShell(r), nil
	case "python":
		return forPython(r), nil
	case "dbt":
		return forDBT(r, options, s.Engine.Notify), nil
	case "sqlmesh":
		return forSQLMesh(r), nil
	case "sqlmesh-python":
		return forSQLMeshPython(r, options.Author), nil
	}
	return "", problem.Usage("unknown client %q", options.Client).Hint("use one of %s, or dbt-plugin", strings.Join(Clients(), ", "))
}

func statements(r session.Recipe, variable func(name string) string) []string {
	var all []string
	for _, name := range r.Extensions {
		all = append(all, "INSTALL "+name)
	}
	for _, secret := range r.Secrets {
		fields := []string{"TYPE " + secret.Type}
		for _, field := range secret.Fields {
			value := engine.Literal(field.Value)
			if field.Variable != "" {
				value = variable(field.Variable)
			}
			fields = append(fields, field.Key+" "+value)
		}
		all = append(all, "CREATE SECRET ("+strings.Join(fields, ", ")+")")
	}
	attach := "ATTACH " + engine.Literal("ducklake:"+r.Target) + " AS " + catalog.LakeName
	var options []string
	for _, option := range r.Options {
		options = append(options, option[0]+" "+engine.Literal(option[1]))
	}
	if r.ReadOnly {
		options = append(options, "READ_ONLY")
	}
	options = append(options, "CREATE_IF_NOT_EXISTS false")
	return append(all, attach+" ("+strings.Join(options, ", ")+")", "USE "+catalog.LakeName)
}

func prefixed(prefix string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return prefix + strings.Join(lines, "\n"+prefix) + "\n"
}

func forShell(r session.Recipe) string {
	all := statements(r, func(name string) string { return "getenv('" + name + "')" })
	return prefixed("-- ", r.Remarks) + strings.Join(all, ";\n") + ";\n"
}

func forPython(r session.Recipe) string {
	lines, usesEnvironment := pythonLines(r)
	imports := "import duckdb\n\n"
	if usesEnvironment {
		imports = "import os\n\n" + imports
	}
	return prefixed("# ", r.Remarks) + imports + prefixed("", lines)
}

// pythonLines make the connection con.
func pythonLines(r session.Recipe) (lines []string, usesEnvironment bool) {
	var variables []string
	all := statements(r, func(name string) string {
		variables = append(variables, name)
		return "$" + name
	})
	lines = []string{"con = duckdb.connect()"}
	for _, statement := range all {
		var arguments []string
		for _, name := range variables {
			if strings.HasPrefix(statement, "CREATE SECRET") && strings.Contains(statement, "$"+name) {
				arguments = append(arguments, fmt.Sprintf("%q: os.environ[%[1]q]", name))
			}
		}
		line := "con.execute(" + strconv.Quote(statement)
		if len(arguments) > 0 {
			line += ", {" + strings.Join(arguments, ", ") + "}"
		}
		lines = append(lines, line+")")
	}
	return lines, len(variables) > 0
}

//go:embed python/commits.py
var commitsSource string

// withCommits makes one file of a Python module and the one that it imports.
func withCommits(module string) string {
	return strings.Replace(module, "from commits import Cursor, Lake\n", commitsSource+"\n", 1)
}

// yamlSecrets suits both dbt and SQLMesh, which pass a secret's fields through and share the env_var template.
func yamlSecrets(r session.Recipe) string {
	lines := []string{"extensions: [" + strings.Join(r.Extensions, ", ") + "]"}
	if len(r.Secrets) > 0 {
		lines = append(lines, "secrets:")
	}
	for _, secret := range r.Secrets {
		lines = append(lines, "  - type: "+secret.Type)
		for _, field := range secret.Fields {
			if field.Variable != "" {
				field.Value = "{{ env_var('" + field.Variable + "') }}"
			}
			lines = append(lines, fmt.Sprintf("    %s: %q", strings.ToLower(field.Key), field.Value))
		}
	}
	return prefixed("      ", lines)
}

func yamlOptions(r session.Recipe, indent string) string {
	lines := make([]string, len(r.Options))
	for i, option := range r.Options {
		lines[i] = fmt.Sprintf("%s: %q", strings.ToLower(option[0]), option[1])
	}
	return prefixed(indent, lines)
}
