//! The race's ratios as bars.

const WIDTH: usize = 720;
const LEFT: f64 = 110.0;
const LONGEST_BAR: f64 = 550.0;
const TOP: usize = 64;
const BAR: usize = 13;
const GROUP: usize = 3 * BAR + 14;
const SERIES: [(&str, &str); 3] = [
    ("Kafka Streams", "#8c959f"),
    ("Millbeck, library", "#2a9d8f"),
    ("Millbeck, SQL", "#1d5fa8"),
];

/// Each workload comes with the library's ratio and SQL's.
pub(super) fn draw(ratios: &[(String, [f64; 2])]) -> String {
    let greatest = ratios.iter().flat_map(|it| it.1).fold(1.0, f64::max);
    let height = TOP + GROUP * ratios.len();
    let text = |x: f64, y: usize, text: &str| format!(r#"<text x="{x:.0}" y="{y}">{text}</text>"#);
    let bar = |x: f64, y: usize, width: f64, colour: &str| {
        let height = BAR - 1;
        format!(r#"<rect x="{x}" y="{y}" width="{width:.0}" height="{height}" fill="{colour}"/>"#)
    };
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="12" y="22" font-size="15">Records a CPU second, as a multiple of Kafka Streams'</text>"#.to_owned(),
    ];
    for (number, (title, colour)) in (0..).zip(SERIES) {
        let x = LEFT + 150.0 * f64::from(number);
        lines.extend([bar(x, 35, 12.0, colour), text(x + 18.0, 45, title)]);
    }
    for (number, (workload, [library, sql])) in ratios.iter().enumerate() {
        let top = TOP + GROUP * number;
        lines.push(text(12.0, top + BAR + 10, workload));
        for (place, ratio) in [1.0, *library, *sql].into_iter().enumerate() {
            let (y, width) = (top + BAR * place, ratio / greatest * LONGEST_BAR);
            lines.push(bar(LEFT, y, width, SERIES[place].1));
            lines.push(text(LEFT + width + 5.0, y + 10, &format!("{ratio:.1}")));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
