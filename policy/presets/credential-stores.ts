// Where programs keep logins, keys and what the user has typed. A grant that shows one gets a warning, and no question
// ever offers one to a cell.

/** From the home folder, or absolute. */
export const CREDENTIAL_STORES: readonly string[] = `
  .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .git-credentials .pgpass .vault-token .password-store .pki
  .config/gcloud .config/gh .config/glab-cli .config/hub .config/op .config/sops .config/rclone .config/doctl
  .config/hcloud .config/git/credentials .config/containers/auth.json .config/helm .config/age .config/stripe
  .config/netlify .config/configstore .config/.wrangler .config/pypoetry/auth.toml .config/composer/auth.json
  .cargo/credentials.toml .cargo/credentials .m2/settings.xml .gradle/gradle.properties .terraform.d .pulumi .oci .fly
  .gsutil .minikube .mc .op .authinfo .authinfo.gpg .msmtprc .mbsyncrc .fetchmailrc .mylogin.cnf .subversion/auth
  .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface .Xauthority .ICEauthority .ecryptfs
  .doppler .snowflake .snowsql .dbt .config/borg .config/borgmatic .config/restic .config/kopia .cloudflared
  .config/cloudflared .wrangler .kaggle .config/kaggle .gem/credentials .local/share/gem/credentials .databricks
  .config/ngrok .ngrok2 .railway .supabase/access-token .local/share/com.vercel.cli .config/planetscale .config/neonctl
  .config/turso .infisical .config/scw .config/linode-cli .config/exoscale .config/openstack .aliyun .bluemix .tsh .step
  .config/argocd .talos .chef .config/tea .config/jfrog .jfrog .modal.toml .config/anthropic .ollama/id_ed25519
  .config/syncthing .local/state/syncthing .config/b2 .b2_account_info .passwd-s3fs .smbcredentials .davfs2/secrets
  .config/rbw .local/share/rbw .lpass .passage .minisign .sigstore .hex/hex.config .config/dart/pub-credentials.json

  .local/share/keyrings .local/share/kwalletd .local/share/python_keyring .local/share/gopass .gnome2/keyrings
  .config/1Password .config/Bitwarden .config/keepassxc .bitcoin .electrum .ethereum

  .mozilla .thunderbird .librewolf .zen .config/mozilla .config/google-chrome .config/google-chrome-beta
  .config/google-chrome-unstable .config/chromium .config/BraveSoftware .config/microsoft-edge .config/vivaldi
  .config/opera .local/share/qutebrowser .local/share/epiphany .var/app snap/firefox snap/chromium snap/thunderbird
  .config/Slack .config/discord .config/Signal .config/Code/User/globalStorage .config/Cursor/User/globalStorage

  .claude .claude.json .codex .gemini .qwen .copilot .continue .cursor .config/Claude .config/github-copilot
  .config/opencode .local/share/opencode .config/goose .local/share/amp

  .bash_history .zsh_history .zhistory .histfile .history .viminfo .local/share/fish .local/share/atuin
  .config/nushell/history.txt .ipython/profile_default/history.sqlite

  /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/security/opasswd /etc/ssh /etc/ssl/private /etc/pki/tls/private
  /etc/letsencrypt /etc/krb5.keytab /etc/wireguard /etc/NetworkManager/system-connections /etc/kubernetes /etc/credstore
  /var/backups /run/secrets /run/credentials /proc`
  .trim()
  .split(/\s+/);

/** Further names of that kind, in any folder. */
export const CREDENTIAL_PATTERNS = ".*_history .*hist krb5cc_*";

/** Variables that move a store, or a folder of stores, with the usual place of each. Some hold a list. */
export const STORE_VARIABLES: Readonly<Record<string, string>> = {
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_CACHE_HOME: ".cache",
  GNUPGHOME: ".gnupg",
  AWS_SHARED_CREDENTIALS_FILE: ".aws/credentials",
  AWS_CONFIG_FILE: ".aws/config",
  AZURE_CONFIG_DIR: ".azure",
  CLOUDSDK_CONFIG: ".config/gcloud",
  GOOGLE_APPLICATION_CREDENTIALS: ".config/gcloud/application_default_credentials.json",
  KUBECONFIG: ".kube/config",
  DOCKER_CONFIG: ".docker",
  GH_CONFIG_DIR: ".config/gh",
  NETRC: ".netrc",
  NPM_CONFIG_USERCONFIG: ".npmrc",
  PGPASSFILE: ".pgpass",
  PASSWORD_STORE_DIR: ".password-store",
  CARGO_HOME: ".cargo",
  GRADLE_USER_HOME: ".gradle",
  HF_HOME: ".cache/huggingface",
  CLAUDE_CONFIG_DIR: ".claude",
  CLAUDE_SECURESTORAGE_CONFIG_DIR: ".claude",
  CODEX_HOME: ".codex",
  DOPPLER_CONFIG_DIR: ".doppler",
  SNOWFLAKE_HOME: ".snowflake",
  BORG_CONFIG_DIR: ".config/borg",
  BORG_KEYS_DIR: ".config/borg/keys",
  KAGGLE_CONFIG_DIR: ".kaggle",
  HISTFILE: ".bash_history",
  XAUTHORITY: ".Xauthority",
};
