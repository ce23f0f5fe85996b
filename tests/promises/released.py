"""The names that the docs of release 0.1.0 show. A later release may add, but not take away."""

CONNECTING = """brokers security-protocol sasl-mechanism sasl-username sasl-password-file ssl-cafile
    ssl-certfile ssl-keyfile ssl-password-file"""
READING = """target positive exclude include kind categorical key window time-column label-separator
    no-header"""
MESSAGES = "topic message-key registry registry-file"
SELECTING = "selector alpha max-features min-information"
SERVICE = """state until-end name batch-size batch-seconds reevaluate-every reevaluator memory
    accept-gap changes-topic rejects-topic reevaluations-topic metrics-host metrics-port log-format
    log-level"""
WORKERS = "workers ray-address"

OPTIONS = {
    "": "help install-completion show-completion",
    "demo": "save-records",
    "inspect": f"config json sample {READING} {CONNECTING} {MESSAGES}",
    "select": f"config json redundancy {READING} {SELECTING} {WORKERS}",
    "explain": f"config json state feature {READING} {SELECTING}",
    "report": f"config state output {READING} {SELECTING}",
    "run": f"config {READING} {SELECTING} {CONNECTING} {MESSAGES} {SERVICE} {WORKERS}",
    "status": "config json state",
    "watch": f"config json history once name target changes-topic {CONNECTING}",
    "produce": f"config generated topic key rate limit {CONNECTING}",
    "backup": "config state output",
}

EVENT = """schema name target selector revision time records status added removed features
    without_leaks"""
FEATURE = "name g2 df log10_p information suspected_leak"
TOTALS = "counted waiting ambiguous unlabelled replaced deleted expired rejected"
REEVALUATION = """name target selector time status records ambiguous features metric score curve
    g2_features g2_score agreement"""
REJECT = "name time topic partition offset reason"

METRICS = {
    "": """records_read_total last_batch_timestamp_seconds tree_bytes tree_branches ledger_bytes
        store_bytes outbox_messages publish_failures_total broker_reachable registry_reachable""",
    "fate": "records_held records_total",
    "topic": "lag_messages",
    "stage": "batch_seconds_count batch_seconds_sum",
    "stage le": "batch_seconds_bucket",
    "target": "outcome_records outcome_missing changes_total selected_features suspected_leaks",
    "target status": "status",
    "target feature": """feature_selected feature_g2 feature_log10_p feature_information_nats
        feature_suspected_leak""",
    "target selector": """reevaluation_age_seconds reevaluation_failures_total
        reevaluation_agreement_ratio reevaluation_score reevaluation_g2_score""",
}
"""By their labels, besides `name`."""
LABEL_VALUES = {
    ("records_held", "fate"): "counted waiting ambiguous",
    ("records_total", "fate"): "unlabelled replaced deleted expired rejected",
    ("batch_seconds_count", "stage"): "decode select store publish",
    ("status", "status"): "ok too_few_records constant_outcome nothing_found",
}

PACKAGE = """Stream subscribe KafkaConfig Column Event Feature Reason Totals CausalSelector
    SuMsuSelector BnRoughSelector StreamFsError SettingsError InputError StateError BrokerError"""
KEYWORDS = {
    "Stream": """target state name key positive window time_column include exclude columns
        categorical label_separator selector alpha max_features min_information memory""",
    "subscribe": "brokers topic name target history follow",
    "KafkaConfig": """brokers security_protocol sasl_mechanism sasl_username sasl_password
        ssl_cafile ssl_certfile ssl_keyfile ssl_password""",
    "Column": "kind cuts missing positive",
    "CausalSelector": "alpha max_features min_information categorical classic",
    "SuMsuSelector": "max_features redundancy cv classifier categorical",
    "BnRoughSelector": "max_features max_records categorical",
}
FITTED = {
    "CausalSelector": "selected_ features_ status_ without_leaks_ partial_fit explain",
    "SuMsuSelector": "selected_ scores_ curve_ status_",
    "BnRoughSelector": """selected_ scores_ classes_ label_confidence_ rows_ lower_approximation_
        upper_approximation_ dependency_ radius_ status_""",
}


def lacking(found, names):
    """Those of the names that are not among `found`."""
    return set(names.split()) - set(found)
