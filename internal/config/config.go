// Package config decides which lake a command works on, and with what settings.
// Flags beat the environment, which beats lakectl.toml.
package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// DefaultCatalog is the lake used when nothing names another.
const DefaultCatalog = "lake.ducklake"

// Settings can each come from a flag, a variable or the file. The zero value of a field means unset.
type Settings struct {
	Catalog        string `toml:"catalog,omitempty"`
	MetadataSchema string `toml:"metadata_schema,omitempty"`
	MemoryLimit    string `toml:"memory_limit,omitempty"`
	Threads        int    `toml:"threads,omitempty"`
	TempDir        string `toml:"temp_dir,omitempty"`
	Wait           string `toml:"wait,omitempty"`
	Author         string `toml:"author,omitempty"`
}

// Flags is what the command line said.
type Flags struct {
	Settings
	// Lake names a profile.
	Lake string
	// File is the configuration file to use instead of searching for one.
	File string
}

// Resolve combines the flags with the environment and the configuration file.
func Resolve(flags Flags) (Settings, error) {
	env, err := fromEnvironment()
	if err != nil {
		return Settings{}, err
	}
	file, err := load(flags.File)
	if err != nil {
		return Settings{}, err
	}
	var stored Settings
	switch {
	case flags.Catalog == "" && flags.Lake != "":
		// The variables describe some other lake than the one asked for by name.
		env.Catalog, env.MetadataSchema = "", ""
		stored, err = file.profile(flags.Lake)
	case flags.Catalog != "" || env.Catalog != "":
		stored = file.shared()
	default:
		stored, err = file.profile(cmp.Or(os.Getenv("LAKECTL_LAKE"), file.DefaultLake))
	}
	if err != nil {
		return Settings{}, err
	}
	if stored, err = file.expand(stored); err != nil {
		return Settings{}, err
	}
	settings := flags.withDefaults(env).withDefaults(stored).withDefaults(Settings{Catalog: DefaultCatalog})
	return settings, settings.validate()
}

// Profiles names the lakes of the configuration file.
func Profiles(path string) ([]string, error) {
	file, err := load(path)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(file.Lakes)), nil
}

func (s Settings) withDefaults(defaults Settings) Settings {
	return Settings{
		Catalog:        cmp.Or(s.Catalog, defaults.Catalog),
		MetadataSchema: cmp.Or(s.MetadataSchema, defaults.MetadataSchema),
		MemoryLimit:    cmp.Or(s.MemoryLimit, defaults.MemoryLimit),
		Threads:        cmp.Or(s.Threads, defaults.Threads),
		TempDir:        cmp.Or(s.TempDir, defaults.TempDir),
		Wait:           cmp.Or(s.Wait, defaults.Wait),
		Author:         cmp.Or(s.Author, defaults.Author),
	}
}

func (s Settings) validate() error {
	if s.Threads < 0 {
		return problem.Usage("%d is not a number of threads", s.Threads).Hint("give a positive number")
	}
	if _, err := s.WaitLimit(); err != nil {
		return err
	}
	if s.MemoryLimit == "" {
		return nil
	}
	_, err := units.ParseSize(s.MemoryLimit)
	return err
}

// WaitLimit is Wait as a duration, or nil if it is unset.
func (s Settings) WaitLimit() (limit *time.Duration, err error) {
	if s.Wait != "" {
		limit = new(time.Duration)
		*limit, err = units.ParseDuration(s.Wait)
	}
	return limit, err
}

func fromEnvironment() (Settings, error) {
	env := Settings{
		Catalog:        os.Getenv("LAKECTL_CATALOG"),
		MetadataSchema: os.Getenv("LAKECTL_METADATA_SCHEMA"),
		MemoryLimit:    os.Getenv("LAKECTL_MEMORY_LIMIT"),
		TempDir:        os.Getenv("LAKECTL_TEMP_DIR"),
		Wait:           os.Getenv("LAKECTL_WAIT"),
		Author:         os.Getenv("LAKECTL_AUTHOR"),
	}
	if text := strings.TrimSpace(os.Getenv("LAKECTL_THREADS")); text != "" {
		var err error
		if env.Threads, err = strconv.Atoi(text); err != nil {
			return env, problem.Usage("LAKECTL_THREADS is %q, which is not a number", text).Hint("give a positive number, or unset it")
		}
	}
	return env, nil
}
