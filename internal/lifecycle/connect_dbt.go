package lifecycle

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/session"
)

//go:embed python/lakectl_dbt.py
var dbtSource string

const dbtModule = "lakectl_dbt"

// Before 1.12, dbt-duckdb would leave out an option whose value is a plain false.
const dbtProfile = `# profiles.yml, for dbt-duckdb
%slake:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ":memory:"
      database: lake
      threads: 4
%s      attach:
        - path: %q
          alias: lake
          read_only: %t
          options:
            create_if_not_exists: "false"
%s`

const dbtPluginSettings = `      # The plugin gives each commit an author and a message, and tries again when the catalog is busy.
      # On another machine, put it in the project's folder: lakectl connect dbt-plugin > %[1]s.py
      module_paths: [%[2]s]
      plugins:
        - module: %[1]s
          config:
            one_writer: %[3]t
`

// DBTPlugin is the Python module that the profile for dbt names. It is the same for every lake.
// No setting of a profile can give a commit a message, and a project's hooks miss some, such as that of a new schema.
func DBTPlugin() string { return withCommits(dbtSource) }

func forDBT(r session.Recipe, connect ConnectOptions, notify func(string)) string {
	options := yamlOptions(r, "            ")
	profile := fmt.Sprintf(dbtProfile, prefixed("# ", r.Remarks), yamlSecrets(r), "ducklake:"+r.Target, r.ReadOnly, options)
	if r.ReadOnly {
		return profile
	}
	folders := `"."`
	if path, err := saveDBTPlugin(connect.PluginDir); err != nil {
		const message = "The profile's plugin could not be saved (%v). In dbt's project, run `lakectl connect dbt-plugin > %s.py`."
		notify(fmt.Sprintf(message, err, dbtModule))
	} else {
		notify(fmt.Sprintf("The profile's plugin is in %s.", path))
		folders += fmt.Sprintf(", %q", filepath.Dir(path))
	}
	profile += fmt.Sprintf(dbtPluginSettings, dbtModule, folders, r.OneWriter)
	if connect.Author != "" {
		profile += fmt.Sprintf("            author: %q\n", connect.Author)
	}
	return profile
}

// saveDBTPlugin replaces the file in one step, since a dbt may be starting.
func saveDBTPlugin(dir string) (path string, err error) {
	if dir == "" {
		return "", errors.New("there is no configuration directory")
	}
	path = filepath.Join(dir, dbtModule+".py")
	if saved, err := os.ReadFile(path); err == nil && string(saved) == DBTPlugin() {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if err := os.WriteFile(draft, []byte(DBTPlugin()), 0o644); err != nil {
		return "", errors.Join(err, os.RemoveAll(draft))
	}
	return path, os.Rename(draft, path)
}
