import json

import pytest

from towline.diagnostics.masking import mask, mask_start, mask_value

SECRETS = [
    "postgres://shop:hunter2@db/shop",
    "postgres://shop:hun/ter2@db/shop",
    "postgres://shop:hun@ter2@db/shop",
    "redis://:1234/hun#ter?2@db",
    "mysql://shop@server:hun:ter2@db",
    "redis+sentinel://db/jobs?sentinel_password=hunter2&replicas=1",
    "host=db password=hunter2 dbname=shop",
    "{'db_password': 'hun ter2'}",
    json.dumps({"apiKey": 'hun"ter2', "url": 'amqp://shop:hun"ter2@db'}),
]


@pytest.mark.parametrize("text", SECRETS)
def test_no_part_of_a_password_is_left_wherever_the_text_is_cut(text):
    shown = [mask(text), str(mask_value([text])), *(mask_start(text, end) for end in range(len(text)))]
    assert not [each for each in shown if "hun" in each or "ter" in each]


@pytest.mark.parametrize(
    "text",
    [
        "https://shop.example:8443/users?mail=ada@example.com",
        '{"url":"redis://db:6379/0","to":"ada@example.com"}',
        "Redis refused the user name or password. Check TOWLINE_URL.",
    ],
)
def test_other_text_is_left_alone(text):
    assert mask(text) == text


def test_parsed_arguments_are_masked_by_name():
    assert mask_value({"user": {"Password": 1234, "name": "ada"}}) == {
        "user": {"Password": "***", "name": "ada"}
    }
