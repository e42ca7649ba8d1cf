package load

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const (
	clean = "id,zip,name,amount,day,big\n" +
		"1,01234,Zoë Müller,1234.5,2026-03-14,12345678901234567890\n" +
		"2,90210,\"Smith, \"\"J\"\"\",-7.25,2026-04-03,1\n"
	cleanJSON = `{"id": 1, "zip": "01234", "name": "Zo\u00eb Müller", "amount": 1234.5, "day": "2026-03-14", ` +
		`"big": 12345678901234567890}` + "\n" +
		`{"big": 1, "id": 2, "zip": "90210", "name": "Smith, \"J\"", "amount": -7.25, "day": "2026-04-03"}`
	cleanTable = `BIGINT VARCHAR VARCHAR DOUBLE DATE VARCHAR: ` +
		`1|01234|Zoë Müller|1234.5|2026-03-14|12345678901234567890; 2|90210|Smith, "J"|-7.25|2026-04-03|1`
)

const withUnits = "id,weight,amount\n,kg,$\n1,2.5,1234.50\n2,0.5,19.99\n"

var (
	czech    = must(charmap.Windows1250.NewEncoder().String("id;name\n1;Dvořák\n2;Němec\n"))
	unmarked = must(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(clean))
)

func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func delimited(by string, pairs ...string) string {
	return edit(append(pairs, "Smith, ", "Smith, ", ",", by)...)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return out.String()
}

func zipped(text string, names ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range names {
		must(must(w.Create(name)).Write([]byte(text)))
	}
	must(0, w.Close())
	return out.String()
}

type textCase struct {
	content string
	// want is the table's types and rows, or "error: " and a part of the message and hint.
	want    string
	options TextOptions
	// table holds the columns of a table that exists.
	table string
	note  string
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	cases := map[string]textCase{}
	for name, content := range map[string]string{
		"clean":            clean,
		"semicolons":       delimited(";"),
		"tabs":             delimited("\t"),
		"pipes":            delimited("|"),
		"padded":           delimited(", "),
		"decimal comma":    delimited(";", "1234.5", "1.234,5", "-7.25", "-7,25"),
		"spaced thousands": delimited(";", "1234.5", "1\u00a0234,50", "-7.25", "−7,25"),
		"thousands":        edit("1234.5", `"1,234.5"`),
		"exponent":         edit("1234.5", " 1.2345E+03 "),
		"brackets":         edit("-7.25", "(7.25)"),
		"trailing minus":   edit("-7.25", "7.25-"),
		"dollars":          edit("1234.5", `"$1,234.50"`, "-7.25", "($7.25)"),
		"euros":            delimited(";", "1234.5", "1.234,50\u00a0€", "-7.25", "-7,25 €"),
		"full width":       edit("1234.5", "１２３４．５"),
		"byte-order mark":  "\ufeff" + clean,
		"utf-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(delimited("\t", "\n", "\r\n"))),
		"crlf":             edit("\n", "\r\n"),
		"cr":               edit("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"title":            "Sales report\n" + clean,
		"padded title":     "\nSales,,,,,\n,,,,,\n" + clean,
		"details":          "Sales\nRegion: North\nBy: etl\nExported,2026-05-01\n\n" + clean,
		"separator line":   "sep=;\n" + delimited(";"),
		"empty rows":       edit("\n", "\n\n  \n,,,,,\n"),
		"trailing comma":   edit("\n", ",\n"),
		"commas end rows":  edit("890\n", "890,\n", ",1\n", ",1,\n"),
		"joined json":      "\ufeff" + strings.Replace(cleanJSON, "\n", "\n\ufeff", 1),
		"header spaces":    edit("id,zip", " ID ,Zip\u00a0"),
		"day first":        edit("2026-03-14", "14.03.2026", "2026-04-03", "03.04.2026"),
		"month first":      edit("2026-03-14", "3/14/2026", "2026-04-03", "4/3/2026"),
		"month names":      edit("2026-03-14", "14-Mar-2026", "2026-04-03", `"April 3, 2026"`),
		"year slashes":     edit("2026-03-14", "2026/3/14"),
		"gzip":             gzipped(clean),
		"zstd":             string(must(zstd.NewWriter(nil)).EncodeAll([]byte(clean), nil)),
		"zip":              zipped(clean, "a.csv"),
		"json lines":       cleanJSON,
		"json array":       gzipped("\ufeff[\r\n" + strings.Replace(cleanJSON, "\n", ",\r\n", 1) + "]"),
	} {
		cases[name] = textCase{content: content, want: cleanTable}
	}
	runTextCases(t, cases)
}

func TestMegabytesOfEmptyLinesAreLeftOut(t *testing.T) {
	t.Parallel()
	runTextCases(t, map[string]textCase{"gap": {content: edit("\n2,", strings.Repeat("\n", 20<<20)+"2,"), want: cleanTable}})
}

func TestValuesSurvive(t *testing.T) {
	t.Parallel()
	runTextCases(t, map[string]textCase{
		"late text":     {content: "a\n" + strings.Repeat("1\n", 2) + "n/a\n", want: "VARCHAR: 1; 1; n/a", note: `line 4 has "n/a"`},
		"null spelling": {content: "a\n1\nn/a\n", options: TextOptions{Nulls: []string{"n/a"}}, want: "BIGINT: 1; NULL"},
		"empty and null": {
			content: "a,b\n1,\"\"\n2,\n3, x \n4,\"l\r\nf\"\n5,NULL",
			want:    "BIGINT VARCHAR: 1|; 2|NULL; 3| x ; 4|l\r\nf; 5|NULL",
		},
		"one column": {content: "a\nx\n\"\"\n\n\" \"\ny", want: "VARCHAR: x; ;  ; y", note: "left out 1 empty row"},
		"some zoned": {
			content: "a\n2026-03-14 10:00:00\n2026-03-14 10:00:00Z",
			want:    "VARCHAR: 2026-03-14 10:00:00; 2026-03-14 10:00:00Z", note: "offset",
		},
		"long numbers": {
			content: "a,b,c\n9007199254740993,9007199254740993,0.30000000000000004\n1,0.5,1",
			want:    "BIGINT DECIMAL(38,1) DOUBLE: 9007199254740993|9007199254740993.0|0.30000000000000004; 1|0.5|1.0",
		},
		"not numbers": {
			content: "a,b,c,d\n+4930123456,Nan,1.2.3,555 123 456",
			want:    "VARCHAR VARCHAR VARCHAR VARCHAR: +4930123456|Nan|1.2.3|555 123 456",
		},
		"times": {
			content: "a,b,c,d,e\n2026-03-14T10:30:00+02:00,3/14/2026 12:05 AM,2026-03-14 10:30:00.123456789,9:05:00,TRUE",
			want: "TIMESTAMP WITH TIME ZONE TIMESTAMP TIMESTAMP_NS TIME BOOLEAN: " +
				"2026-03-14 08:30:00+00|2026-03-14 00:05:00|2026-03-14 10:30:00.123456789|09:05:00|true",
		},
		"addresses": {content: "a,b\n1,10.100.200.123\n2,192.168.100.200", want: "BIGINT VARCHAR: 1|10.100.200.123; 2|192.168.100.200"},
		"quotes as text": {
			content: "a\tb\n1\t\"x\n2\t\"y\" z",
			options: TextOptions{Quoted: new(false)},
			want:    `BIGINT VARCHAR: 1|"x; 2|"y" z`,
		},
		"quoted tabs": {content: "a\tb\n1\t\"x\n2\ty\"", options: TextOptions{Quoted: new(true)}, want: "BIGINT VARCHAR: 1|x\n2\ty"},
		"long nested": {content: `{"a":{"x":12345678901234567.89}}`, want: `JSON: {"x":12345678901234567.89}`},
		"long field": {
			content: `{"a":{"x":12345678901234567.89}}`,
			table:   "a STRUCT(x DECIMAL(38,2))",
			want:    "STRUCT(x DECIMAL(38,2)): {'x': 12345678901234567.89}",
		},
		"text beside numbers": {
			content: `{"a":{"Zip":"SW1A"},"b":[1,"x"]}` + "\n" + `{"a":{"zip":10115},"b":[2.50,{"k": true}]}`,
			table:   "a STRUCT(zip VARCHAR), b VARCHAR[]",
			want:    `STRUCT(zip VARCHAR) VARCHAR[]: {'zip': SW1A}|[1, x]; {'zip': 10115}|[2.50, '{"k":true}']`,
		},
		"maps": {
			content: `{"a":{"k":"x"}}` + "\n" + `{"a":{"K":null}}` + "\n" + `{"a":{}}`,
			table:   "a MAP(VARCHAR, VARCHAR)",
			want:    "MAP(VARCHAR, VARCHAR): {k=x}; {K=NULL}; {}",
		},
		"nested decimals": {
			content: `{"a":[123456.789,1e-7],"b":{"k":1234567890.12345}}`,
			table:   "a DECIMAL(38,18)[], b MAP(VARCHAR, DECIMAL(38,10))",
			want: "DECIMAL(38,18)[] MAP(VARCHAR, DECIMAL(38,10)): " +
				"[123456.789000000000000000, 0.000000100000000000]|{k=1234567890.1234500000}",
		},
		"fields of JSON": {
			content: `{"a":["123","x",0.12345678901234567890123,{"k":1}],"b":{"v":{"k":1}}}` + "\n" + `{"a":[],"b":{"v":{"l":2}}}`,
			table:   "a JSON[], b STRUCT(v JSON)",
			want:    `JSON[] STRUCT(v JSON): ["123", "x", 0.12345678901234567890123, {"k":1}]|{'v': '{"k":1}'}; []|{'v': '{"l":2}'}`,
		},
		"a NUL in a key": {content: `{"a":{"k\u0000":1}}`, want: `JSON: {"k\u0000":1}`},
		"nested that fit": {
			content: "a,b\n\"[1.0, 2e1]\",[2026-03-14 00:00:00]",
			table:   "a INT[], b DATE[]",
			want:    "INTEGER[] DATE[]: [1, 20]|[2026-03-14]",
		},
		"stated order":   {content: "a\n03/04/26", options: TextOptions{DateOrder: "mdy"}, want: "DATE: 2026-03-04"},
		"borrowed order": {content: "a,b\n03/04/2026,13/04/2026", want: "DATE DATE: 2026-04-03|2026-04-13", note: "day first"},
		"mixed orders":   {content: "a\n13/04/2026\n04/13/2026", want: "VARCHAR: 13/04/2026; 04/13/2026", note: "different conventions"},
		"stated mark":    {content: "a;b\n1.234;x", options: TextOptions{Decimal: ","}, want: "BIGINT VARCHAR: 1234|x"},
		"plain fraction": {content: "a,b\n1.234,x", want: "DOUBLE VARCHAR: 1.234|x"},
		"no header": {
			content: "1,x\n2,y",
			options: TextOptions{Header: new(false)},
			table:   "n INT, s TEXT",
			want:    "INTEGER VARCHAR: 1|x; 2|y",
		},
		"footer": {
			content: "a,b\nx,1\ny,2\nz,3\nTotal,6\nend",
			options: TextOptions{SkipFooter: new(2)},
			want:    "VARCHAR BIGINT: x|1; y|2; z|3",
		},
		"stated encoding": {
			content: must(charmap.Windows1251.NewEncoder().String("a\nМосква")),
			options: TextOptions{Encoding: "cp1251"},
			want:    "VARCHAR: Москва",
		},
		"czech":           {content: czech, options: TextOptions{Encoding: "windows-1250"}, want: "BIGINT VARCHAR: 1|Dvořák; 2|Němec"},
		"unmarked utf-16": {content: unmarked, options: TextOptions{Encoding: "utf-16be"}, want: cleanTable},
		"mark over flag":  {content: "\ufeff" + clean, options: TextOptions{Encoding: "latin-1"}, want: cleanTable},
		"replacement":     {content: "a\nx\ufffd", want: "VARCHAR: x\ufffd"},
		"units left out": {
			content: withUnits,
			options: TextOptions{UnitsRow: new(true)},
			want:    "BIGINT DOUBLE DOUBLE: 1|2.5|1234.5; 2|0.5|19.99",
		},
		"units kept":    {content: "a,b\nx,A1\ny,2", options: TextOptions{UnitsRow: new(false)}, want: "VARCHAR VARCHAR: x|A1; y|2"},
		"missing first": {content: "a,b\nx,n/a\ny,2", want: "VARCHAR VARCHAR: x|n/a; y|2"},
		"reserved name": {content: "row_id,b\n1,x", want: "BIGINT VARCHAR: 1|x"},
		"umlauts":       {content: "über,Über\n1,2", options: TextOptions{Header: new(true)}, want: "BIGINT BIGINT: 1|2"},
		"all digits": {
			content: "a,b\n0.09387810013778071,0.43323618",
			table:   "a DOUBLE, b FLOAT",
			want:    "DOUBLE FLOAT: 0.09387810013778071|0.43323618",
		},
		"key twice":      {content: `{"a":{"k":1,"k":2},"b":"\ud83d\ude00"}`, want: `JSON VARCHAR: {"k":1,"k":2}|😀`},
		"commas in text": {content: "a;b\nx, y, z;1\np;2\n", want: "VARCHAR BIGINT: x, y, z|1; p|2"},
		"one currency":   {content: "a\n£5\n-£3\n£-2\n£ (1)\n4", want: "BIGINT: 5; -3; -2; -1; 4", note: "without the sign £"},
		"two currencies": {content: "a\n$5\n€3", want: "VARCHAR: $5; €3", note: "different currencies"},
		"footnotes":      {content: "a,b\n(1),2-\n2,1", want: "VARCHAR VARCHAR: (1)|2-; 2|1", note: "--type a=BIGINT"},
		"ledger":         {content: "a\n(1)\n2-", table: "a INT", want: "INTEGER: -1; -2", note: "read as negative"},
		"not amounts": {
			content: "a,b,c,d,e,f\n(-1.5),--1.5,$,$5$,(030) 1234,5%",
			want:    "VARCHAR VARCHAR VARCHAR VARCHAR VARCHAR VARCHAR: (-1.5)|--1.5|$|$5$|(030) 1234|5%",
		},
		"serial numbers": {content: "order_date\n46095", want: "BIGINT: 46095", note: "46095 as 2026-03-14 (--serial-dates"},
		"serial dates": {
			content: "day,shippedAt,zip\n46095,46025.7119212963,46095",
			options: TextOptions{SerialDates: 1900},
			want:    "DATE TIMESTAMP BIGINT: 2026-03-14|2026-01-03 17:05:10|46095",
		},
		"serials of 1904": {
			content: "a\n44633\n2026-03-15",
			options: TextOptions{SerialDates: 1904},
			table:   "a DATE",
			want:    "DATE: 2026-03-14; 2026-03-15",
		},
		"all quoted":   {content: "\"a\",\"b\"\n\"1\",\"\"", want: "BIGINT VARCHAR: 1|", note: "--null ''"},
		"quoted nulls": {content: "\"a\",\"b\"\n\"1\",\"\"", options: TextOptions{Nulls: []string{""}}, want: "BIGINT VARCHAR: 1|NULL"},
		"early years":  {content: "a\n0987-01-02 03:04:05", want: "TIMESTAMP: 0987-01-02 03:04:05"},
		"by name": {
			content: "S,N\n1.10,12.0\n007,1e2",
			table:   "n INT, s TEXT, d INT DEFAULT 5",
			want:    "INTEGER VARCHAR INTEGER: 12|1.10|5; 100|007|5",
			note:    "its default",
		},
		"exact decimal": {content: "a\n0.1", table: "a DECIMAL(38,30)", want: "DECIMAL(38,30): 0.100000000000000000000000000000"},
		"nested json": {
			content: `{"a":{"x":1,"y's":[1.5]},"m":[1,"x"]} {"a":{"z":"q:,]"},"n":null}`,
			want: `STRUCT(x BIGINT, "y's" DOUBLE[], z VARCHAR) JSON[] VARCHAR: ` +
				`{'x': 1, 'y\'s': [1.5], 'z': NULL}|[1, "x"]|NULL; {'x': NULL, 'y\'s': NULL, 'z': 'q:,]'}|NULL|NULL`,
		},
		"long nested id": {content: `{"a":[123456789012345678901234]}`, want: "JSON[]: [123456789012345678901234]"},
		"into a struct": {
			content: `{"a":{"t":"2026-03-14T10:00:00","n":1},"j":"x"}`,
			table:   "a STRUCT(n INT, t TIMESTAMP, o INT), j JSON",
			want:    `STRUCT(n INTEGER, t TIMESTAMP, o INTEGER) JSON: {'n': 1, 't': '2026-03-14 10:00:00', 'o': NULL}|"x"`,
		},
	})
}

func TestDoubtAndDamageAreErrors(t *testing.T) {
	t.Parallel()
	cases := map[string]textCase{}
	for want, c := range map[string]textCase{
		`line 2: "03/04/2026" in column a could have the day or the month first; say which with --date-order`: {content: "a\n03/04/2026"},
		`line 2: "1,234" in column a could have a fraction or thousands; name the decimal mark`: {
			content: "a,b\n\"1,234\",x",
		},
		`line 2: "1.234" in column a could have`:                                         {content: "a;b\n1.234;x"},
		"line 5: the row has 1 value,":                                                   {content: "a,b\n1,\"x\ny\"\n2,y\n3\n"},
		"line 2: the row has 3 values":                                                   {content: "a,b\nx,y,z\np,q,r\ns,t,u"},
		"line 3: the row has 4 values":                                                   {content: "id,amount,tip\n1,10,2\n2,1,250,\n"},
		"line 4: the row has 5 values":                                                   {content: "a,b,c\n1,2,3,\n4,5,,\n6,1,250,,\n"},
		"line 3: the row has 2 values":                                                   {content: "name\nplain\nSmith, J\nother"},
		"line 2: a quote is never closed":                                                {content: "a,b\n1,\"x\n2,y"},
		"line 2: text follows the closing quote":                                         {content: "a,b\n1,\"5\" nail\""},
		"line 4: the last row looks like a total":                                        {content: "a,b\nx,1\ny,2\nTotal,3"},
		"line 3: the header is repeated":                                                 {content: "a,b\n1,2\na,b\n3,4"},
		`two columns are named "A"`:                                                      {content: "a,A\n1,2"},
		"line 1: the first row looks like data":                                          {content: "1,x\n2,y"},
		"is in a column that has no name":                                                {content: "g,,h,,i\na,b,c,d,e\n1,2,3,4,5"},
		"could be separated by ',' or by ';'":                                            {content: "a,b;c\n1,2;3"},
		"line 2: this is not valid UTF-8 text; name the file's encoding":                 {content: "a\n\xcc\xee\xf1\xea\xe2\xe0"},
		"line 3: this is not valid UTF-8":                                                {content: "a\nZoë\nZo\xeb"},
		"line 2: this is not valid UTF-8 text; name the file's encoding with --encoding": {content: czech},
		"line 3: this is not valid UTF-8 text":                                           {content: "\ufeffa\nZoë\nZo\xeb"},
		"text in UTF-16 or UTF-32; export it as CSV, JSON or Parquet, or name the file's encoding with --encoding": {content: unmarked},
		"line 2: this is not valid text in the file's encoding": {
			content: "\xff\xfea\x00\n\x00b",
		},
		"line 2: the row looks like units": {content: withUnits},
		"line 1: the row is nested more than 200 deep": {
			content: `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}",
		},
		`line 1: \ud83d is half of a character`: {content: `{"a":"\ud83d"}`},
		"line 2: the row has more than 32768 values": {
			content: "a,b\n" + strings.Repeat(",", 40000),
			options: TextOptions{Delimiter: ","},
		},
		`"1.5 milliseconds" does not fit column a`:                  {content: "a\n1.5 milliseconds", table: "a INTERVAL"},
		"the name of a column or field holds {SNAPSHOT_ID}":         {content: "id,at_{SNAPSHOT_ID}\n1,a"},
		"the name of a column or field holds {AUTHOR}":              {content: `{"a":[{"{AUTHOR}":1}]}`},
		"holds {METADATA_CATALOG}":                                  {content: "id,s\n1,{METADATA_CATALOG}"},
		"holds {DATA_PATH}":                                         {content: "id,s\n" + strings.Repeat("1,a\n", 20) + "2,{DATA_PATH}/x"},
		"Markdown code fence":                                       {content: "```csv\n" + clean + "```\n"},
		"is empty":                                                  {content: "\n"},
		"unexpected EOF":                                            {content: gzipped(clean)[:60]},
		"is a spreadsheet":                                          {content: zipped("", "xl/a.xml", "xl/b.xml")},
		"looks like HTML":                                           {content: "<html>\n<p>Not found</p>"},
		"as Parquet":                                                {content: "PAR1\x15\x00 cut short"},
		"line 3: this is not valid JSON":                            {content: "[{\"a\":1},\n{\"a\":\nNaN}]"},
		"line 2: the JSON ends too early":                           {content: "[{\"a\":1},\n{\"a\":2}"},
		`line 2: the key "A" is there twice`:                        {content: "{\"a\":1}\n{\"a\":1,\"A\":2}"},
		"line 2: a row must be an object":                           {content: "{\"a\":1}\n[1]"},
		`line 3: "1.5" would be rounded, and column a is INTEGER`:   {content: "a\n1\n1.5", table: "a INT"},
		`line 2: "01234" would lose how it starts`:                  {content: "a\n01234", table: "a INT"},
		`line 2: "9007199254740993" would lose digits`:              {content: "a\n9007199254740993", table: "a DOUBLE"},
		`line 3: "300" does not fit column a, which is TINYINT`:     {content: "a\n1\n300", table: "a TINYINT"},
		`line 2: "maybe" does not fit column a`:                     {content: "a\nmaybe", table: "a BOOLEAN"},
		`line 3: "€3" in column a is in another currency than "$5"`: {content: "a\n$5\n€3", table: "a INT"},
		`"1.234 €" in column a could have a fraction or thousands`:  {content: "a,b\n1.234 €,x"},
		"say --serial-dates 1900":                                   {content: "a\n46095", table: "a DATE"},
		`"2026" is not a date`: {
			content: "a\n2026",
			options: TextOptions{SerialDates: 1900},
			table:   "a DATE",
		},
		"would lose its time of day":                  {content: "a\n2026-03-14 10:00", table: "a DATE"},
		"would lose its time zone":                    {content: "a\n2026-03-14 10:00+02", table: "a TIMESTAMP"},
		`"2026-02-30" is not a date`:                  {content: "a\n2026-02-30", table: "a DATE"},
		"has a year of two digits":                    {content: "a\n14/03/26", table: "a DATE"},
		"line 3: column a has no value":               {content: "a,b\n1,x\n,y", table: "a INT NOT NULL, b TEXT"},
		"rename it if it means amount":                {content: "amout\n1", table: "amount INT"},
		`is STRUCT("x" INTEGER): it has no field "y"`: {content: `{"a":{"x":1,"y":2}}`, table: "a STRUCT(x INT)"},
		`"[1.5, 2]" does not fit`:                     {content: "a\n\"[1.5, 2]\"", table: "a INT[]"},
		`"[1.239]" does not fit`:                      {content: "a\n[1.239]", table: "a DECIMAL(5,2)[]"},
		"which is MAP(VARCHAR, INTEGER)":              {content: `{"a":{"k":1.5}}`, table: "a MAP(VARCHAR, INT)"},
		`which is STRUCT("d" DATE)`: {
			content: `{"a":{"d":"2026-03-14 10:00:00"}}`,
			table:   "a STRUCT(d DATE)",
		},
		`the key "k" is there twice`:                              {content: `{"a":{"k":1,"k":2}}`, table: "a MAP(VARCHAR, INT)"},
		`"7" is no list`:                                          {content: `{"a":[[1],7]}`, table: "a INT[][]"},
		`which is STRUCT("x" DOUBLE)`:                             {content: `{"a":{"x":1e400}}`, table: "a STRUCT(x DOUBLE)"},
		`line 2: "0.000000000001e12" does not fit`:                {content: "a\n0.000000000001e12", table: "a DECIMAL(4,2)"},
		`line 2: "1000e-2" does not fit`:                          {content: "a\n1000e-2\n1", table: "a DECIMAL(4,2)"},
		"which is TIMESTAMP[]":                                    {content: `{"a":["2026-03-14 10:00:00+05:00"]}`, table: "a TIMESTAMP[]"},
		"line 2: a quote may open a value that goes on to line 3": {content: "a\tb\n1\t\"x\n2\ty\"\n3\tz"},
		`line 1: "[1.5]" does not fit`:                            {content: `{"a":[1.5]}`, table: "a INT[]"},
	} {
		c.want = "error: " + want
		cases[want] = c
	}
	runTextCases(t, cases)
}

// runTextCases loads each case from standard input into a table of its own, and has a plain DuckDB read them.
func runTextCases(t *testing.T, cases map[string]textCase) {
	place, tables := laketest.NewPlace(t, laketest.KindDuckDB), map[string]string{}
	stock := laketest.Stock(t, place)
	for name, c := range cases {
		tables[name] = fmt.Sprint("t", len(tables))
		if c.table != "" {
			stock.Exec("CREATE TABLE " + tables[name] + " (" + c.table + ")")
		}
	}
	stock.Close()
	lake := open(t, place)
	for name, c := range cases {
		request := Request{Table: tables[name], Sources: []string{"-"}, Stdin: strings.NewReader(c.content), Text: c.options}
		plan, _, err := run(t, lake, request)
		want, fails := strings.CutPrefix(c.want, "error: ")
		if fails != (err != nil) || fails && !strings.Contains(err.Error()+"; "+problem.HintOf(err), want) {
			t.Errorf("%s: got the error %v; %s", name, err, problem.HintOf(err))
		} else if !fails && !strings.Contains(strings.Join(plan.Notes, "\n"), c.note) {
			t.Errorf("%s: the notes are %q", name, plan.Notes)
		}
		if err != nil {
			delete(cases, name)
		}
	}
	must(0, lake.Close())
	stock = laketest.Stock(t, place)
	stock.Expect("SELECT count(*) FROM lake.snapshots() WHERE commit_message IS NOT NULL", fmt.Sprint(len(cases)))
	for name, c := range cases {
		types := stock.Text("SELECT string_agg(column_type, ' ') FROM (DESCRIBE " + tables[name] + ")")
		got := types + ": " + stock.Text("FROM "+tables[name]+" ORDER BY rowid")
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestJSONOfManyShapesNeedsNoCopyUnlessANumberWouldChange(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	lake := open(t, place)
	var manyKeys strings.Builder
	for i := range 300 {
		fmt.Fprintf(&manyKeys, `"k%d":1,`, i)
	}
	const long = "0.12345678901234567890123"
	wide, deep := `{"m":{`+manyKeys.String()+`"z":`+long+"}}", strings.Repeat("[", 20)+long+strings.Repeat("]", 20)
	for i, test := range []struct {
		value, want string
		copied      bool
	}{
		{`{"a": [1.10, "\u00e9", 123456789012345678901234567890]}`, `{"a":[1.1,"é",123456789012345678901234567890]}`, false},
		{`"text"`, `"text"`, false},
		{long, long, true},
		{`{"a": ` + long + `}`, `{"a": ` + long + `}`, true},
		{wide, wide, true},
		{deep, deep, true},
	} {
		table, other := fmt.Sprint("t", i), "[1]"
		if test.value == wide || test.value == deep { // Alone, these would be a struct and a list.
			other = "null"
		}
		file := write(place.Dir+"/"+table+".jsonl", `{"id":1,"v":`+test.value+"}\n"+`{"id":2,"v":`+other+"}\n")
		plan := must(NewPlan(t.Context(), lake, Request{Table: table, Sources: []string{file}}))
		must(plan.Apply(t.Context()))
		if copied := len(must(os.ReadDir(plan.scratch))) > 0; copied != test.copied {
			t.Errorf("%s was copied: %t", test.value, copied)
		}
		must(0, plan.Close())
		stock.Expect("SELECT typeof(v), v::VARCHAR FROM "+table+" WHERE id = 1", "JSON|"+test.want)
	}
}

func TestValuesWithLineEndsAreReadOnOneThreadOnlyIfTheyMislead(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	var inserts []bool
	trace := func(statement string) {
		if strings.HasPrefix(statement, "INSERT") && strings.Contains(statement, "read_csv") {
			inserts = append(inserts, strings.Contains(statement, "parallel = true"))
		}
	}
	lake := must(ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true, Threads: 2, Trace: trace}))
	defer lake.Close()
	for name, test := range map[string]struct {
		line     string
		parallel []bool
	}{
		"prose":     {"Some words, and more\n", []bool{true}},
		"like_rows": {"1,x,1\n", []bool{true, false}},
		"misquoted": {",x,1\n", []bool{false}},
	} {
		const rows = 1500
		inserts = nil
		value := strings.Repeat(test.line, 4000/len(test.line))
		file := write(place.Dir+"/"+name+".csv", "a,b,c\n"+strings.Repeat(`2,"`+value+`",3`+"\n", rows))
		if _, _, err := run(t, lake, Request{Table: name, Sources: []string{file}}); err != nil || !slices.Equal(inserts, test.parallel) {
			t.Fatalf("%s: the inserts in parallel are %v, and the error %v", name, inserts, err)
		}
		stock.Expect("SELECT a, b = "+laketest.Quote(value)+", c, count(*) FROM "+name+" GROUP BY ALL", fmt.Sprint("2|true|3|", rows))
	}
}
