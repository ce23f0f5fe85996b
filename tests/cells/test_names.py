import pytest

from stream_fs.model.settings import Column, Reading
from stream_fs.sources.messages.decoder import from_records
from tests.batches import TIMESTAMP, column

IDENTIFIERS = """id ID encounter_id patient_nbr PatientID recordid subject_id hadm_id icustay_id
patientunitstayid patient.id MRN ssn nhs_number medical_record_number first_name USUBJID
visit_occurrence_id order_uuid __index_level_0__ mother_last_name MothersMaidenName next_of_kin
nok_name doctor_name attending_physician_name name_of_doctor guardian.surname email e-mail phone
home_phone emergency_contact_phone_number father_email"""
CODES = "diag_1 DX2 icd9_code ICD10 drg payer_code primary_diagnosis"
LABELS = "discharge_disposition_id gender_concept_id zip race hospitalid admissionType aorta_id"
MEASUREMENTS = """opioid steroid lipid_level thyroid LVID lv_id ID1 CPT2 NPI number_diagnoses
diagnoses age_at_diagnosis psa_dx diag_bp visit_number num_procedures time_in_hospital d.time cd4
code_blue_count days_to_code prothrombin_time days_since_index_date hospital_days id_consults
tumor_size_at_diagnosis number_inpatient patient_age patient_weight case_mix_index record_count
sample_volume income_by_zip name address key index no drug_name gene_family_name
test_full_name has_phone mother_age doctor_visits contact_by_phone"""


@pytest.mark.parametrize("name", IDENTIFIERS.split())
def test_a_name_that_can_only_be_an_identifier_is_left_out_unread(name):
    batch = from_records([{name: "MARKER", "x": 1}], Reading())
    assert (batch.left_out, list(batch.words)) == ({name: "identifier"}, [])


@pytest.mark.parametrize("name", CODES.split())
def test_codes_are_words(name):
    values = [6, 6.0, "6", 250.83, "250.83", "038", "V57", "3E03"]
    assert column(values, name) == [*"666", "250.83", "250.83", "038", "V57", "3E03"]


@pytest.mark.parametrize("name", LABELS.split())
def test_under_a_name_for_a_label_a_fraction_is_still_a_measurement(name):
    assert column([6, 6.0, "6.0", "038", 4.5, "4.50"], name) == [*"666", "038", 4.5, 4.5]


@pytest.mark.parametrize("name", MEASUREMENTS.split())
def test_a_clinical_column_keeps_its_numbers_whatever_its_name(name):
    assert column([0, 4.5, 250_000], name) == [0, 4.5, 250_000]


def test_a_number_is_a_timestamp_only_if_both_name_and_size_say_so():
    assert column([20240301, 19783, "3/1/24", 1], "admit_date") == [TIMESTAMP] * 3 + [1]
    assert column([1_709_294_400, 2029], "event_time") == [TIMESTAMP, 2029]
    assert column([1_709_294_400], "viral_load") == [1_709_294_400]


def test_settings_and_outcomes_overrule_names():
    assert column([7], "patient_id", columns={"patient_id": Column(kind="number")}) == [7]
    assert column([7], "grade", columns={"grade": Column(kind="category")}) == ["7"]
    assert column([7], "id", targets=("id",)) == [7]


def test_globs_and_kinds_leave_columns_out():
    record = dict.fromkeys(["lab_a", "lab_b", "lab_note", "age", "y"], 1)
    columns = {"lab_note": Column(kind="text")}
    reading = Reading(targets=("y",), include=("lab_*",), exclude=("*_b", "y"), columns=columns)
    batch = from_records([record], reading)
    assert batch.names == ("lab_a", "y")
    assert batch.left_out == {"lab_b": "excluded", "lab_note": "text", "age": "excluded"}
