//! What is masked in any text, and what is left alone.

use regex::{Captures, Regex};
use serde_json::json;

use super::secrets::{assert_hidden, without_tags};
use crate::support::{Workspace, assert_has, seeds};

/// `{a36}` is 36 random chars of the alphabet `a`.
const SHAPES: &str = "ghp_{a36} gho_{a36} ghs_{a36} github_pat_{a22}_{a59} glpat-{u20} glrt-{u20} gldt-{u20} \
    AKIA{U16} ASIA{U16} ABSK{b120} AIza{u35} GOCSPX-{u28} ya29.{u120} xoxb-{d12}-{d13}-{a24} \
    xoxp-{d12}-{d12}-{d13}-{h32} xapp-1-{U11}-{d13}-{h64} \
    hooks.slack.com/services/T{U8}/B{U10}/{a24} sk_live_{a24} rk_live_{a99} whsec_{a32} \
    sk-proj-{u156} sk-{a48} sk-ant-api03-{u93}AA sk-or-v1-{h64} hf_{a34} npm_{a36} \
    pypi-AgEIcHlwaS5vcmc{u120} rubygems_{h48} cio{a32} oy2{l43} CLOJARS_{h60} dckr_pat_{u27} \
    SG.{u22}.{u43} SK{h32} key-{h32} {h32}-us14 xkeysib-{h64}-{a16} re_{a8}_{a24} PMAK-{h24}-{h34} \
    shpat_{h32} sq0atp-{u22} EAAA{u60} EAAG{a180} dop_v1_{h64} dp.st.dev.{a43} dapi{h32} \
    dt0c01.{U24}.{U64} duffel_live_{u43} EZAK{a54} FLWSECK_TEST-{h32}-X fio-u-{u64} fo1_{u43} \
    fm2_{b200} glsa_{a32}_{h8} glc_{b100} pat.{a22}.{h24}.{a20} hvs.{u95} {a14}.atlasv1.{a67} \
    HRKU-AA{u58} ico-{a32} s-s4t2ud-{h64} eyJ{u33}.eyJ{u80}.{u43} lin_api_{a40} {a6}_{a29}_mmk \
    NRAK-{U27} ntn_{d11}{a35} API-{U29} sha256~{u43} pplx-{a48} pscale_tkn_{u43} pnu_{a36} \
    pul-{h40} rdme_{l70} tk-us-{u48} sntryu_{h64} sm_pat_{a16} shippo_live_{h40} sgp_{h16}_{h40} \
    squ_{h40} {d10}:AA{u33} tfp_{a44}_{a14} ops_eyJ{b300} AGE-SECRET-KEY-1{U58} p8e-{a32} \
    LTAI{a20} AKCp{a69} ATATT3{u186} {a3}8Q~{u34} {b76}+ASt{b6}== v1.0-{h24}-{h146} 4b1d{a38} \
    dnkey-{U26}-{U52} sl.{u140} pat{a14}.{h64} discord.com/api/webhooks/{d18}/{u68} AQVN{u36} \
    access-production-{h8}-{h4}-{h4}-{h4}-{h12} sk.eyJ{u60}.{u22} gsk_{a52} xai-{a80} r8_{a37} \
    sbp_{h40} nfp_{a36} tskey-auth-{a12}-{a32} bkua_{h40} CCIPAT_{a22}_{h40} figd_{u40} \
    pat-na1-{h8}-{h4}-{h4}-{h4}-{h12} CFPAT-{u43} phx_{a43} lsv2_pt_{h32}_{h10} pcsk_{a6}_{a63} \
    nvapi-{u64} tvly-{a32} fc-{h32} csk-{l48} fw_{a24} rnd_{a28} apify_api_{a36} AVNS_{a19} \
    napi_{l64} xau_{a33} ddp_{a36} AKID{a32} pk_{h34} secret-live-{u36} \
    APP_USR-{d16}-{d6}-{h32}-{d9} tr_prod_{a20} signkey-prod-{h64} pylf_v1_us_{a44} \
    jina_{h32}{u28} rpa_{U40}{l6} e2b_{h40} BBDC-{b44}";

fn fill(template: &str, random: &mut fastrand::Rng) -> String {
    let lower = "abcdefghijklmnopqrstuvwxyz0123456789";
    let upper = lower.to_uppercase();
    let both = format!("{}{lower}", &upper[..26]);
    let field = Regex::new(r"\{([a-zU])(\d+)\}").unwrap();
    let filled = field.replace_all(template, |found: &Captures<'_>| {
        let alphabet = match &found[1] {
            "d" => lower[26..].to_owned(),
            "h" => "0123456789abcdef".into(),
            "l" => lower.into(),
            "U" => upper.clone(),
            "a" => both.clone(),
            "u" => format!("{both}-_"),
            "b" => format!("{both}+/"),
            "p" => format!("{both}!@#%^*"),
            "x" => format!("{both}!#$%&'()*+,-./:;<=>?@[]^_`{{|}}~"),
            other => panic!("no alphabet {other}"),
        };
        let pick = |_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]);
        (0..found[2].parse().unwrap()).map(pick).collect::<String>()
    });
    filled.into_owned()
}

fn shown(workspace: &Workspace, text: &str) -> String {
    workspace.put("text", text);
    let result = workspace.run("return read('text')").result();
    result.as_str().unwrap().into()
}

#[test]
fn tokens_of_over_a_hundred_issuers_are_masked_in_a_log() {
    let workspace = Workspace::new();
    let marker = Regex::new(r"^12:00 sent \[hidden \w+\], twice$").unwrap();
    assert!(SHAPES.split(' ').count() > 120);
    for seed in seeds(3) {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |shape| format!("12:00 sent {}, twice\n", fill(shape, &mut random));
        let log: String = SHAPES.split(' ').map(line).collect();
        let masked = without_tags(&shown(&workspace, &log));
        for (line, shape) in masked.lines().zip(SHAPES.split(' ')) {
            assert!(marker.is_match(line), "{shape} with seed {seed}: {line}");
        }
    }
}

#[test]
fn a_random_value_is_masked_under_a_secrets_name_in_every_format() {
    let formats = [
        r#"{"a": {"apiKey": "@", "b": 1}}"#,
        r#"{"name":"API_TOKEN","value":"@"}"#,
        r#""{\"token\":\"@\"}""#,
        "db:\n  password: @ # why\r\n",
        "token: >-\n  @\nb: 1",
        "api_keys:\n  - @\n",
        "- name: DB_PASSWORD\n  value: '@'",
        "- value: @\n  name: DB_PASSWORD\n- value: b\n",
        "+  - value: '@'\r\n+    name: API_TOKEN\r\n",
        r#"[{"value":"@","name":"API_TOKEN"},{"value":"b","name":"B"}]"#,
        "{\n  \"Value\": \"@\",\n  \"Type\": \"a\",\n  \"Name\": \"/db/password\"\n}",
        "- name: DB_PASSWORD\n  type: a\n  value: @\n",
        r#"<add value="@" key="ApiToken"/>"#,
        r#""db_password": {"sensitive": true, "type": "string", "value": "@"}"#,
        "<name>db.password</name>\n<value>@</value>",
        "<key>ApiToken</key><string>@</string>",
        "const a = process.env.DB_PASSWORD || '@';",
        "auth: {user: 'me', pass: '@'}",
        "storePassword '@'",
        "password = b'@'",
        "The password is @\n",
        "> Cookie: a=b; sid=@; c=d",
        "  .dockerconfigjson: @\n",
        "[registry]\ntoken = \"@\"",
        "token = '''@'''",
        "[default]\naws_secret_access_key = @\n",
        "provider \"x\" {\n  secret_key = \"@\"\n}",
        "variable \"api_token\" {\n  type = string\n  default = \"@\"\n}",
        "export GH_TOKEN='@'; run",
        "PGPASSWORD=@ psql",
        "TOKEN=\"${OTHER:-@}\"",
        "run --api-key @ --verbose",
        "\"args\": [\n  \"--api-key\",\n  \"@\"\n]",
        "args:\n  - --token\n  - @\n",
        "+  - name: API_TOKEN\n+    value: @\n",
        "7| token: >-\n8|   @\n",
        "db:5432:app:me:@\n",
        "password: &shared @\n",
        "password: !!str @\n",
        "password: |+\n  @\n",
        "password:  # for production\n  @\n",
        r#"{"api_keys": ["test", "@"]}"#,
        "token = \"\"\"\n@\n\"\"\"",
        "password = sensitive(\"@\")",
        "password = <<EOT\n@\nEOT",
        "export TOKEN=$'@'",
        "API_TOKEN ?= @\n",
        "login me\npassword\n@\n",
        "curl -H \"Authorization: Bearer @\" x",
        "curl -u me:@ x",
        "//registry.example.com/:_authToken=@\n",
        "machine example.com login me password @\n",
        "<password>@</password>",
        "Server=a;Password=@;User=b",
        "  ~ password = \"old\" -> \"@\" # forces replacement",
        "  ~ password = null -> \"@\"",
        "put-parameter --name \"/db/password\" --type SecureString --value \"@\"",
        "npm config set //r/:_authToken @",
        "source.setPassword(\"@\");",
        "let password = String::from(\"@\");",
        "password: Optional[str] = \"@\"",
        "const TOKEN: &'static str = \"@\";",
        "const char password[] = \"@\";",
        "WITH PASSWORD = N'@';",
        "password <- \"@\"",
        "getenv(\n    \"API_TOKEN\",\n    \"@\",\n)",
        "- **Password:** `@`",
        "<td>password</td><td>@</td>",
        "auth = (user, \"@\")",
        "'auth' => ['me', '@'],",
        "new NetworkCredential(\"me\", \"@\");",
        "server.login(\"me\", \"@\")",
        "echo -n @ | wrangler secret put DEPLOY",
        "API key for the deploy bot (shown once):\n  @\n",
    ];
    let workspace = Workspace::new();
    let marker = Regex::new(r"\[hidden [\w.-]+#\w+\]").unwrap();
    for seed in seeds(2) {
        let mut random = fastrand::Rng::with_seed(seed);
        for value in ["{a24}", "{h32}", "{b40}", "{l24}", "{a8}{p20}"] {
            let texts = formats.map(|format| format.replace('@', &fill(value, &mut random)));
            let request = json!({"code": "return data", "data": texts[..]});
            let masked = workspace.request(request).result();
            for (index, format) in formats.iter().enumerate() {
                let masked = masked[index].as_str().unwrap();
                assert_eq!(marker.replace(masked, "@"), *format, "{}", texts[index]);
            }
        }
    }
}

#[test]
fn a_password_in_an_address_is_masked_however_short() {
    let text = "https://me:hunter2@example.com/a.git redis://:p@ss1@db:6379/0 root:hunter3@tcp(db)/a pg:\\/\\/me:hunter4@db";
    assert_eq!(
        without_tags(&shown(&Workspace::new(), text)),
        "https://me:[hidden PASSWORD]@example.com/a.git redis://:[hidden PASSWORD]@db:6379/0 root:[hidden PASSWORD]@tcp(db)/a pg:\\/\\/me:[hidden PASSWORD]@db"
    );
}

#[test]
fn a_login_is_masked_in_a_command_or_a_connection_string() {
    let formats = [
        "sqlplus -s scott/§@orcl @report.sql",
        "sqlplus scott/§",
        "sqlplus scott/\"§\"@orcl",
        "CREATE USER me IDENTIFIED BY '§';",
        "expdp userid=scott/§@db dumpfile=a/b",
        "url: jdbc:oracle:thin:scott/§@//db:1521/app",
        "connect(\"scott/§@db:1521/app\")",
        "ORACLE=scott/§@//db/app",
        "mysql -h db -u root -p§ app",
        "+ mysqldump -uroot \\\n  -p'§' app > a.sql",
        r#"test: ["CMD", "mysqladmin", "ping", "-p§"]"#,
        r#"{"db": "mysql -p§", "b": "c"}"#,
        "curl -sS -u me:§ https://example.com",
        "curl --user='me:§' https://example.com",
        "docker login -u me -p § example.com",
        "sshpass -p '§' ssh -p 22 db",
        "redis-cli -h db -a § ping",
        "sqlcmd -S db -U sa -P \"§\"",
        "smbclient //db/a -U me%§",
        "openssl pkcs12 -passin pass:§ -in a.p12",
        "conf/app.ini:3:db=me:§@tcp(db:3306)/app",
        "DSN=me:§@unix(/run/db.sock)/app",
        "\"Server=db;User Id=sa;Password=§;\"",
        "DRIVER={SQL};SERVER=db;UID=sa;PWD=§",
        "host=db user=me password=§ dbname=app",
        "jdbc:mysql://db/app?user=me&password=§&ssl=1",
        "+ echo § | docker login -u me --password-stdin",
        "sh -c \"echo §|docker login --password-stdin\"",
        "printf '%s' '§' \\\n  | gpg --passphrase-fd 0",
        "printf '§\\n' | passwd --stdin me",
        "echo § | sudo -S true",
        "RUN echo 'me:§' | sudo chpasswd",
        "chpasswd <<< \"me:§\"",
        "get(url, auth=(\"me\", \"§\"))",
        "HTTPBasicAuth('me','§')",
        ".basic_auth(user, Some(\"§\"))",
        "gh secret set DEPLOY --body §",
        "az keyvault secret set --name db --value \"§\"",
        "htpasswd -b .htpasswd me §",
        "htpasswd -nbB -C 10 me '§' > users",
        "rabbitmqctl add_user me §",
        "ssh-keygen -N '§' -f key",
        "zip -P § a.zip a",
    ];
    let workspace = Workspace::new();
    let marker = Regex::new(r"\[hidden [\w.-]+#\w+\]").unwrap();
    for value in ["hunter2", "Zq7v!x9L#2Pw"] {
        let texts = formats.map(|format| format.replace('§', value));
        let masked = workspace.request(json!({"code": "return data", "data": texts[..]}));
        for (masked, format) in masked.result().as_array().unwrap().iter().zip(formats) {
            assert_eq!(marker.replace(masked.as_str().unwrap(), "§"), format);
        }
        // A long text is searched in another way.
        let padding = "\n".repeat(20_000);
        let masked = shown(&workspace, &(texts.join("\n") + &padding));
        assert_eq!(
            marker.replace_all(masked.trim_end(), "§"),
            formats.join("\n")
        );
    }
}

/// Asserts that `value` is masked in the place of each `§` in the `formats`, and nothing else is.
fn assert_masked_in(formats: &[&str], value: &str) {
    let marker = Regex::new(r"\[hidden [\w.-]+#\w+\]").unwrap();
    let texts: Vec<_> = formats.iter().map(|it| it.replace('§', value)).collect();
    let masked = Workspace::new().request(json!({"code": "return data", "data": texts}));
    for (index, format) in formats.iter().enumerate() {
        let masked = &masked.result()[index];
        assert_eq!(marker.replace_all(masked.as_str().unwrap(), "§"), *format);
    }
}

#[test]
fn a_cell_is_masked_by_the_name_of_its_row_or_column() {
    let formats = [
        "| **Password** | `§` |",
        "| 7 | API_TOKEN | § | prod |",
        "| password | user |\n|:--|--|\n| § | Zq7vKx9L |\n| § | you |\n\n| Zq7vKx9L | a |",
        " id | name | password \n----+------+------\n  1 | me   | §\n  2 |      | §\n(2 rows)",
        "-[ RECORD 1 ]--\nuser     | me\npassword | §",
        "+----+-------+\n| id | token |\n+----+-------+\n|  1 | § |\n+----+-------+",
        "┌──┬──┐\n│ id │ api_key │\n├──┼──┤\n│ 1 │ § │\n└──┴──┘",
        "id,password,email\r\n1,§,a@example.com\r\n2,§,\"a,b\"\r\n",
        "Access key ID,Secret access key\nZq7vKx9L,§",
        "\"name\",\"url\",\"password\"\n\"a, b\",\"c\",\"§\"",
        "key,value\ndb_password,§\nbuild,Zq7vKx9L",
        "name;password\nme;§",
        "id\tpassword\n1\t§",
        "id|password\n1|§",
        "USER   PASSWORD      AGE\nme     §  3d",
        "+id,password\n+1,§",
        "1| id,password\n2| 1,§",
        "a.csv:1:id,password\na.csv:2:1,§",
    ];
    for value in [
        "r8Kd2xQp",
        "Zq7v!x9L#2Pw",
        "ab-cd-d58c2891-3717-4e98-89dd-de4482621507",
    ] {
        assert_masked_in(&formats, value);
    }
}

#[test]
fn a_password_is_masked_in_a_log_and_on_both_sides_of_a_plan() {
    let formats = [
        "6 [Note] [Server] A temporary password is generated for root@localhost: §\nready",
        "  ~ password = \"§\" -> \"§\"",
        "password = §\n",
    ];
    for value in ["q9?kd;Tj<u!e", ">8Ufh(ke,r2P", ":Kp2~i{7d/Zx"] {
        assert_masked_in(&formats, value);
    }
}

#[test]
fn the_signature_of_a_presigned_address_is_masked() {
    let formats = [
        "https://b.example.com/a?X-Amz-Expires=60&X-Amz-Signature=§&x-id=GetObject",
        "https://example.com/a?X-Goog-Signature=§",
        "<a>https://example.com/a?sv=2022-11-02&amp;sig=§</a>",
        r#""https://example.com/a?sp=r\u0026sig=§""#,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for value in ["{h64}", "{a20}%2B{a22}%3D"] {
        assert_masked_in(&formats, &fill(value, &mut random));
    }
}

#[test]
fn what_only_resembles_a_piped_password_or_a_table_of_secrets_is_shown() {
    let text = r#"echo "$TOKEN" | docker login --password-stdin; echo "me:$PW" | chpasswd
        echo Zq7vKx9L | grep password; echo yes | passwd -d me; echo Wrong password | tee passwd
        echo status | mysql --password="$PW"
        gh secret set NAME --body "$(cat a)"; gh secret list -b main; htpasswd -c users me
        auth=(user, password); auth=("user", "password"); auth: ["basic", "digest"]
        Password for user: jq1985x7
        The token is from commit: 2c8cd3ac5e1b
        if token is None:
            refresh()
| name | type |
|---|---|
| password | string |
| x509CertV2 | Zq7vKx9Lm2Pw |

key,user,password_hash,password
Zq7vKx9Lm2Pw7Rt3Yb6N,me,Zq7vKx9Lm2Pw,changeme

run(['docker', 'login', '-u', user, '-p', secret_of_user])
arn:aws:secretsmanager:us-west-2:123456789012:secret:MySecret1-a1b2c3
const key = "0123456789abcdefghijklmnopqrstuvwxyz"; type A = "password" | "x5c9Kid";
def find(signing_keys: List[PyJWK], priv_key: &PKeyRef<T>, n): pass
{"resetToken": "Token odzyskiwania", "token": "AQoDY....="}; cat token > Zq7vKx9L

certs/ca.key,sha256=Zq7vKx9Lm2Pw7Rt3Yb6NZq7vKx9Lm2Pw7Rt3Yb6Nabc,1704"#;
    assert_eq!(shown(&Workspace::new(), text), text);
}

#[test]
fn the_hash_of_a_password_is_shown_under_any_name() {
    let hashes = "$2b$12${a53} $6$rounds=5000${a16}${a86} $argon2id$v=19$m=256,t=1,p=1${b11}${b43} \
        $pbkdf2-sha256$29000${a22}${a43} $bcrypt-sha256$v=2,t=2b,r=5${a22}${a31} $P${a31} \
        $sha1$19703${a8}${a28} {SSHA}{b32} {SSHA512}{b96} {bcrypt}$2a$10${a53} *{h40} md5{h32} \
        argon2$argon2i$v=19${b22} scrypt:32768:8:1${a16}${h128} me:$apr1${a8}${a22} \
        SCRAM-SHA-256$4096:{b22}==${b43}=:{b43}=";
    let mut random = fastrand::Rng::with_seed(1);
    let lines = |hash| {
        let hash = fill(hash, &mut random);
        format!("password: {hash}\n{{\"password\": \"{hash}\"}}\n| password | {hash} |\n")
    };
    let mut text: String = hashes.split(' ').map(lines).collect();
    text += &fill(
        "salt: '{h32}', sig: '{h64}', changeKey: '{b32}'",
        &mut random,
    );
    assert_eq!(shown(&Workspace::new(), &text), text);
}

#[test]
fn a_long_run_of_names_does_not_hide_the_value_at_its_end() {
    let format = "token=x=".repeat(4000) + "token=§";
    assert_masked_in(&[&format], "Zq7vKx9Lm2Pw7Rt3Yb6N");
}

#[test]
fn what_only_resembles_a_login_or_a_secrets_record_is_shown() {
    let text = r#"mysql -u root -p app; mysql -p"$DB_PASSWORD" -P 3306 && mkdir -pv a
        docker run --name mysql -p3306:3306 mysql; docker run --name mongo -p 27017:27017 mongo
        curl -u "$USER:$TOKEN" a; curl -u user:password a; curl a | sort -u a:b
        cc -I/usr/include/mysql -pthread a.c; find /var/lib/mysql -print
        sqlplus / as sysdba; sqlplus /nolog @a/b.sql; sqlplus user/password@db
        uses: actions/checkout@v4 me/k8s2go@main img/3f2c8a9e1b4d@2x.png mailto:jq1985x7@example.com
        connect(host=host, password=secret_from_vault) a.host=b;password=c.d;
        - value: Zq7vKx9Lm2Pw7Rt3Yb6N
        - name: API_TOKEN
        - value: Zq7vKx9Lm2Pw7Rt3Yb6N
        [{"value": "Zq7vKx9Lm2Pw7Rt3Yb6N"}, {"name": "API_TOKEN"}, {"value": "Zq7vKx9Lm2Pw7Rt3Yb6N"}]"#;
    assert_eq!(shown(&Workspace::new(), text), text);
}

#[test]
fn few_short_random_passwords_are_missed() {
    let workspace = Workspace::new();
    let mut random = fastrand::Rng::with_seed(1);
    let kinds = [
        ("{a8}", 10),
        ("{p8}", 8),
        ("{x8}", 12),
        ("{a12}", 4),
        ("{x12}", 5),
    ];
    for (value, most_missed) in kinds {
        for format in ["password: @\n", "{\"password\": \"@\"}\n"] {
            let line = |_| format.replace('@', &fill(value, &mut random));
            let masked = shown(&workspace, &(0..200).map(line).collect::<String>());
            let missed = 200 - masked.matches("[hidden ").count();
            assert!(missed <= most_missed, "{missed} of {value} in {format}");
        }
    }
}

#[test]
fn a_password_for_an_app_is_masked_and_four_short_words_are_not() {
    let formats = ["EMAIL_HOST_PASSWORD = '§'", "smtp:\n  password: §\n"];
    assert_masked_in(&formats, "pgmr ppuv rqgu qzoy");
    assert_masked_in(&formats, "tlst-idto-jekn-kqop");
    let prose = "password: must have been sent\ntoken: will vary with each user\n";
    assert_eq!(shown(&Workspace::new(), prose), prose);
}

#[test]
fn a_returned_record_is_masked_by_the_name_in_it() {
    let code = "return {value: 'Zq7vKx9L' + 'm2Pw', name: 'API_TOKEN'}";
    assert_hidden(Workspace::new().run(code).text(), "Zq7vKx9Lm2Pw");
}

#[test]
fn a_long_value_of_words_under_a_key_is_masked_everywhere() {
    let workspace = Workspace::new().file(".env", "STRIPE_KEY=correct_Horse_battery\n");
    assert_eq!(
        shown(&workspace, "sent correct_Horse_battery"),
        "sent [hidden STRIPE_KEY]"
    );
}

#[test]
fn utf_16_that_a_command_prints_is_masked() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        for bom in ["\u{feff}", ""] {
            let wide = |text: &str| -> Vec<u8> {
                let text = format!("{bom}{text}");
                text.encode_utf16().flat_map(to_bytes).collect()
            };
            let workspace = Workspace::new()
                .file(
                    ".env",
                    wide("DB_PASSWORD=hunter2\r\nA_SECRET=wordy-café-hunter3\r\n"),
                )
                .file("c.yml", wide("token: Zq7vKx9Lm2Pw7Rt3Yb6N\r\n"));
            for code in [
                "bash('cat .en? c.yml')",
                "JSON.stringify(await bash('cat .en? c.yml'))",
            ] {
                let report = workspace.run(code);
                let text = report.text().replace('\0', "").replace("\\u0000", "");
                assert_eq!(text.matches("[hidden ").count(), 3, "{text}");
                assert!(!text.contains("hunter") && !text.contains("Zq7v"), "{text}");
            }
        }
    }
    let code = r"bash(`printf 'TOKEN=Zq7vKx9Lm2Pw7Rt3Yb6N\\0AB=cd\\0'`)";
    let separated = Workspace::new().run(code).result();
    assert_eq!(
        without_tags(separated.as_str().unwrap()),
        "TOKEN=[hidden TOKEN]\0AB=cd\0"
    );
}

#[test]
fn code_hashes_and_placeholders_are_never_masked() {
    let env = "PRIMARY_KEY=customer_account_id\nSTORAGE_KEY=user_preferences_all\nDB_PASSWORD=postgres
        API_KEY=your-api-key-here\nUSE_TOKEN=true\nA_SECRET=<the secret from the console>\nB_SECRET=changeme
        C_TOKEN= # get this from the dashboard\nD_TOKEN=$OTHER";
    let text = "customer_account_id user_preferences_all your-api-key-here USE_TOKEN=true B_SECRET=changeme
        image: postgres\ntoken = fetch_token_from_cache()\npassword = base64.b64decode(raw2)
        token: oauth2AccessToken, secret: process.env.S3_SECRET, api_key: utf8ToBase64
        sha = '2c8cd3ac5e1b7f0d9a4c6b8e2f1d3a5c7e9b0d42'\nkey: 2c8cd3ac5e1b7f0d9a4c6b8e2f1d3a5c7e9b0d42
        password_hash: 5e1b7f0d9a4c6b8e2f1d3a5c\n\"src/token.rs\": \"5e1b7f0d9a4c6b8e2f1d3a5c7e9b0d42\"
        password: \"$2b$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy\"
        2c8cd3a Refresh the token 5e1b7f0d\nnextPageToken: Zq7vKx9Lm2Pw7Rt3Yb6N\ntoken: ${{ secrets.NPM_TOKEN }}
        https://registry.example.com:443/@scope/x git+ssh://git@example.com:org/repo@v1
        http://user:password@host postgres://me:${PW}@db hf_hub_download_with_retries_and_more_words
        # get this from the dashboard\nD_TOKEN=$OTHER docker://alpine:3.19@sha256:2c8cd3ac pg://DB_USER:DB_PASSWORD@db
        f({m:\"has a password\"})}),Ye=A(\"/x\")\nconst IDENT_TOKEN_START = /[-\\w\\P{ASCII}*]/u;
        token: JWTv2Claims,\ntoken = newPwHash\ntoken = e2ees[e2ee]\npassword: %DB_LOGIN%\nsecret: '${Db2Login}'\npassword = cfg.db1.pwd\n<li key=\"3f2c8a9e-1b4d-4c6e-8f0a-2d4b6c8e0a1f\">
        sk-ant-your-key-goes-right-here-if-you-please ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";
    let workspace = Workspace::new().file(".env", env).file("text", text);
    let report = workspace.run("return read('text')");
    assert_eq!(report.result(), text);
    assert_eq!(report["masked"], false);
}

#[test]
fn a_short_value_is_masked_only_at_its_name() {
    let mut workspace = Workspace::new().file(".env", "DB_PASSWORD=pg\nPIN_SECRET='1 2'\n");
    workspace.env.push(("SMTP_PASS".into(), "1234".into()));
    let code = "return [await read('.env'), await bash('export -p | grep SMTP_'), {SMTP_PASS: 1234}, data]";
    let data = "pg 1234 DB_PASSWORD=pgx -DB_PASSWORD: pg";
    assert_eq!(
        workspace
            .request(json!({"code": code, "data": data}))
            .result(),
        json!([
            "DB_PASSWORD=[hidden DB_PASSWORD]\nPIN_SECRET='[hidden PIN_SECRET]'\n",
            "declare -x SMTP_PASS=\"[hidden SMTP_PASS]\"\n",
            {"SMTP_PASS": "[hidden SMTP_PASS]"},
            "pg 1234 DB_PASSWORD=pgx -DB_PASSWORD: [hidden DB_PASSWORD]"
        ])
    );
}

#[test]
fn a_value_stays_masked_when_it_is_cut_off_from_its_name() {
    let secret = "Zq7vKx9Lm2Pw7Rt3Yb6N";
    let padding = "x ".repeat(90);
    let workspace = Workspace::new()
        .file("c.json", json!({"a": {"token": secret}}).to_string())
        .file("c.yaml", format!("a:\n  token: {secret}\n"))
        .file("long", format!("a: 1\n{padding} token: {secret}\n"))
        .file("deep/er/.env", format!("X_TOKEN=${{OTHER:-a{secret}}}"));
    for code in [
        "(await read('c.json', {json: true})).a.token",
        "(await read('c.yaml', {json: true})).a.token",
        "(await read('c.yaml')).split(' ').pop()",
        "bash('grep --color=always Kx9 c.yaml')",
        "edit('long', 'a: 1', 'a: 2')",
        "(await edit(() => {}, {verify: 'echo Y_TOKEN=b$RANDOM-Zq7vKx9Lm2P > .env; cut -d= -f2 .en?', keep: false})).verified",
        "bash('. deep/er/.en?; echo $X_TOKEN')",
    ] {
        let report = workspace.run(code);
        assert_hidden(report.text(), secret);
        assert_has(report.text(), "[hidden ");
        assert_eq!(report["masked"], true);
    }
}

#[test]
fn masking_can_be_switched_off_and_on_again() {
    let text = "token: Zq7vKx9Lm2Pw7Rt3Yb6N";
    let off = || Workspace::new().config(json!({"maskSecrets": false}));
    assert_eq!(shown(&off(), text), text);
    assert_eq!(
        shown(&Workspace::new().flags(&["--no-mask-secrets"]), text),
        text
    );
    assert_has(shown(&off().flags(&["--mask-secrets"]), text), "[hidden ");
}
