package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/lakectl/lakectl/internal/problem"
)

// FileName is the configuration file's name.
const FileName = "lakectl.toml"

// The parser recurses for each bracket and dot, and compares each key with all others.
const (
	maxFileSize = 256 << 10
	maxTokens   = 10_000
)

var keys = []string{"catalog", "metadata_schema", "memory_limit", "threads", "temp_dir", "wait", "author", "default_lake", "lakes"}

type file struct {
	Settings
	DefaultLake string              `toml:"default_lake"`
	Lakes       map[string]Settings `toml:"lakes"`

	path string
}

// load reads the file at path, or else the one that [find] finds. Without one it returns an empty file.
func load(path string) (*file, error) {
	if path == "" {
		path = find()
	}
	if path == "" {
		return &file{}, nil
	}
	text, err := readAtMost(path, maxFileSize+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Usage("there is no configuration file %s", path).Hint("check the path given to --config")
	}
	if err != nil {
		return nil, problem.New("cannot read the configuration: %v", err).Hint("name a readable file with --config").Because(err)
	}
	f, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	f.path, err = filepath.Abs(path)
	return f, err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, limit))
}

func parse(path string, text []byte) (*file, error) {
	const hint = "check that it is the right file, or split it and name a part with --config"
	if len(text) > maxFileSize {
		return nil, problem.Usage("%s is larger than the limit of %d KiB", path, maxFileSize>>10).Hint(hint)
	}
	for _, token := range []string{"[", "{", ".", "="} {
		if bytes.Count(text, []byte(token)) > maxTokens {
			return nil, problem.Usage("%s has more than the limit of %d %q", path, maxTokens, token).Hint(hint)
		}
	}
	f := &file{}
	decoder := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")))).DisallowUnknownFields()
	if err := decoder.Decode(f); err != nil {
		return nil, explainTOML(path, err)
	}
	return f, nil
}

// find looks in the working directory, its parents, and the user's configuration directory.
func find() string {
	var dirs []string
	for dir, err := os.Getwd(); err == nil && !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	if home, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, "lakectl"))
	}
	for _, dir := range dirs {
		if info, err := os.Stat(filepath.Join(dir, FileName)); err == nil && !info.IsDir() {
			return filepath.Join(dir, FileName)
		}
	}
	return ""
}

// explainTOML never quotes the file's text, which may hold a password.
func explainTOML(path string, err error) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		unknown := strict.Errors[0]
		line, _ := unknown.Position()
		key := unknown.Key()[0]
		if key == "lakes" {
			key = unknown.Key()[len(unknown.Key())-1]
		}
		return problem.Usage("%s, line %d: unknown key %q", path, line, key).
			Hint("a lake's keys are %s; default_lake goes above the first [lakes.NAME]", strings.Join(keys[:7], ", ")).Suggest(key, keys)
	}
	const hint = `write settings as key = "text" or threads = 4, in UTF-8`
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		reason := strings.TrimPrefix(err.Error(), "toml: ")
		if strings.HasPrefix(reason, "cannot decode") {
			reason = "the value is of the wrong type"
		}
		return problem.Usage("%s, line %d: %s", path, line, reason).Hint(hint)
	}
	return problem.Usage("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: ")).Hint(hint)
}

// shared returns the top-level settings that do not belong to one lake.
func (f *file) shared() Settings {
	settings := f.Settings
	settings.Catalog, settings.MetadataSchema = "", ""
	return settings
}

// profile returns a named lake's settings. No name means the top-level lake, or else the only profile.
func (f *file) profile(name string) (Settings, error) {
	names := slices.Sorted(maps.Keys(f.Lakes))
	switch {
	case name == "" && (f.Catalog != "" || len(names) == 0):
		return f.Settings, nil
	case name == "" && len(names) > 1:
		return Settings{}, problem.Usage("%s has several lakes and no default", f.path).
			Hint("pass --lake with one of %s, or set default_lake", strings.Join(names, ", "))
	case name == "":
		name = names[0]
	}
	settings, ok := f.Lakes[name]
	switch {
	case f.path == "":
		return settings, problem.Usage("there is no %s to define the lake %q", FileName, name).
			Hint("name the file with --config, or the catalog with --catalog")
	case !ok:
		return settings, problem.Usage("%s has no lake %q", f.path, name).
			Hint("add a [lakes.%s] section with its catalog", name).Suggest(name, names)
	case settings.Catalog == "":
		return settings, problem.Usage("the lake %q in %s has no catalog", name, f.path).Hint(`add catalog = "LOCATION" to its section`)
	}
	return settings.withDefaults(f.shared()), nil
}

// Write creates a configuration file for one lake. Where a file exists, it fails with [fs.ErrExist].
func Write(path string, settings Settings) error {
	settings.Catalog = strings.ReplaceAll(settings.Catalog, "${", "$${")
	text, err := toml.Marshal(settings)
	if err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	const heading = "# The lake that lakectl uses here and in the folders below. Paths are relative to this file.\n"
	_, err = out.WriteString(heading + string(text))
	return errors.Join(err, out.Close())
}
