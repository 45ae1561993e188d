from tests.support.headless import at_prompt, headless, text_of


async def test_output_is_shown_although_the_sensor_fails_on_it():
    async with headless() as registry:
        pane = await at_prompt(registry)
        pane.sensor.feed = lambda _: 1 / 0
        pane.output_received(b"the only copy")
        assert "the only copy" in text_of(pane)
