package catalog

// RetentionText is the lake's own retention as it was written, or "".
func (p Policy) RetentionText() string {
	text, _ := p.settings.Option(RetentionKey)
	return text
}
