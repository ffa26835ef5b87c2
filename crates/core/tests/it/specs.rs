use pawl_core::specs::Specs;

#[test]
fn only_lists_that_are_written_the_same_are_shared() {
    let read = |schema: &str| {
        let text = format!(r#"[{{"name":"a","description":"","parameters":{schema}}}]"#);
        let specs: Specs = serde_json::from_str(&text).unwrap();
        assert_eq!(serde_json::to_string(&specs).unwrap(), text);
        specs
    };
    let [first, same, other] = [r#"{"a":1,"b":2}"#, r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#].map(read);
    assert!(first.as_ptr() == same.as_ptr() && first.as_ptr() != other.as_ptr());
}
