package secret

import "testing"

func TestMask(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{
			"CREATE SECRET s (TYPE s3, KEY_ID 'id', SECRET 'a''b', REGION 'r')",
			"CREATE SECRET s (TYPE s3, KEY_ID '***', SECRET '***', REGION 'r')",
		},
		{"SET s3_secret_access_key = 'abc'", "SET s3_secret_access_key = '***'"},
		{"ATTACH 'postgres:host=h password=abc dbname=d'", "ATTACH 'postgres:host=h password=*** dbname=d'"},
		{"ATTACH 'host=h password=''a b'' user=u'", "ATTACH 'host=h password=*** user=u'"},
		{"postgres://u:p@ss@host/db", "postgres://u:***@host/db"},
		{"https://h/f.csv?X-Amz-Signature=abc&part=1", "https://h/f.csv?X-Amz-Signature=***&part=1"},
		{"CALL quack_serve('quack:h', token => 'abc')", "CALL quack_serve('quack:h', token => '***')"},
		{"{footer_key_value: from_base64('AAAA')}", "{footer_key_value: from_base64('***')}"},
		{"postgres://u:it's@host/db", "postgres://u:***@host/db"},
		{"s3://b/f?s3_access_key_id=abc&s3_secret_access_key=def", "s3://b/f?s3_access_key_id=***&s3_secret_access_key=***"},
		{
			`CREATE OR REPLACE SECRET (TYPE s3, KEY_ID abc, SECRET "a;b"); SELECT 1, secret x`,
			`CREATE OR REPLACE SECRET (TYPE s3, KEY_ID '***', SECRET '***'); SELECT 1, secret x`,
		},
		{`(SECRET $$a'b$$, TOKEN e'a\'b')`, "(SECRET '***', TOKEN '***')"},
		{"(EXTRA_HTTP_HEADERS MAP {'X-Api-Key': 'a}b'}, SCOPE 's')", "(EXTRA_HTTP_HEADERS '***', SCOPE 's')"},
		{"PRAGMA add_parquet_key('k', 'abc')", "PRAGMA add_parquet_key('k', '***')"},
		{"near token => 'abc'", "near token => '***'"},
		{"WHERE a = 'my password' AND b = 'c'", "WHERE a = 'my password' AND b = 'c'"},
		{"SELECT secret FROM t WHERE kind = 'password'", "SELECT secret FROM t WHERE kind = 'password'"},
	} {
		if got := Mask(c.text); got != c.want {
			t.Errorf("Mask(%q) = %q, want %q", c.text, got, c.want)
		}
	}
}
