package catalog

import "regexp"

// PlaceholderPattern matches the words that the extension replaces in all SQL that it sends to the catalog. It replaces
// them inside users' text too: in names, comments, inlined rows, bounds, partition values and the constants of filters.
const PlaceholderPattern = `\{(?:SNAPSHOT_ID|SCHEMA_VERSION|NEXT_CATALOG_ID|NEXT_FILE_ID|` +
	`AUTHOR|COMMIT_MESSAGE|COMMIT_EXTRA_INFO|DATA_PATH|` +
	`METADATA_(?:CATALOG|CATALOG_NAME_LITERAL|CATALOG_NAME_IDENTIFIER|SCHEMA_NAME_LITERAL|SCHEMA_ESCAPED|PATH))\}`

var placeholder = regexp.MustCompile(PlaceholderPattern)

// FindPlaceholder returns the first of the extension's placeholders in text, or "".
func FindPlaceholder(text string) string { return placeholder.FindString(text) }

// WithoutPlaceholders puts parentheses for the braces of placeholders, in text that need not stay exact.
func WithoutPlaceholders(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return "(" + found[1:len(found)-1] + ")" })
}
