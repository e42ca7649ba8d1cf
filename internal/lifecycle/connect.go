package lifecycle

import (
	"context"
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
func Clients() []string { return []string{"duckdb", "python", "dbt", "sqlmesh"} }

// Connect returns the text that connects a client to the lake. It refers to secrets, and never holds one.
func Connect(ctx context.Context, lake *ducklake.Lake, client string) (string, error) {
	renderers := map[string]func(session.Recipe) string{"duckdb": forShell, "python": forPython, "dbt": forDBT, "sqlmesh": forSQLMesh}
	render, ok := renderers[client]
	if !ok {
		return "", problem.Usage("unknown client %q", client).Hint("use one of %s", strings.Join(Clients(), ", "))
	}
	recipe, err := session.Of(lake).Recipe(ctx)
	return render(recipe), err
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
	text := prefixed("# ", r.Remarks) + "import duckdb\n\ncon = duckdb.connect()\n"
	var variables []string
	all := statements(r, func(name string) string {
		variables = append(variables, name)
		return "$" + name
	})
	for _, statement := range all {
		var arguments []string
		for _, name := range variables {
			if strings.HasPrefix(statement, "CREATE SECRET") && strings.Contains(statement, "$"+name) {
				arguments = append(arguments, fmt.Sprintf("%q: os.environ[%[1]q]", name))
			}
		}
		text += "con.execute(" + strconv.Quote(statement)
		if len(arguments) > 0 {
			text += ", {" + strings.Join(arguments, ", ") + "}"
		}
		text += ")\n"
	}
	if len(variables) > 0 {
		text = strings.Replace(text, "import duckdb", "import os\n\nimport duckdb", 1)
	}
	return text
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

// dbt would leave out an option whose value is a plain false.
const dbtProfile = `# profiles.yml, for dbt-duckdb
%slake:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ":memory:"
      database: lake
%s      attach:
        - path: %q
          alias: lake
          read_only: %t
          options:
            create_if_not_exists: "false"
%s`

func forDBT(r session.Recipe) string {
	options := yamlOptions(r, "            ")
	return fmt.Sprintf(dbtProfile, prefixed("# ", r.Remarks), yamlSecrets(r), "ducklake:"+r.Target, r.ReadOnly, options)
}

const sqlMeshConfig = `# config.yaml, for SQLMesh
%sgateways:
  lake:
    connection:
      type: duckdb
%s      catalogs:
        lake:
          type: ducklake
          path: %q
          read_only: %t
%s    state_connection:
      type: duckdb
      database: sqlmesh_state.duckdb
default_gateway: lake
model_defaults:
  dialect: duckdb
`

func forSQLMesh(r session.Recipe) string {
	return fmt.Sprintf(sqlMeshConfig, prefixed("# ", r.Remarks), yamlSecrets(r), r.Target, r.ReadOnly, yamlOptions(r, "          "))
}
